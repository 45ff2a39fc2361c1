# shellcheck shell=ksh
export JOBS_SHELL=ksh

function __@ID@_run {
    JOBS_COMMAND=@NAME@ command env @PROGRAM@ "$@"
}
