# shellcheck shell=bash
export JOBS_SHELL=bash

function __@ID@_run {
    JOBS_COMMAND=@NAME@ command env @PROGRAM@ "$@"
}

function __@ID@_complete {
    COMPREPLY=()
    if [[ ${1-} == jobs && ${2-} == %* ]]; then
        mapfile -t COMPREPLY < <(compgen -A job -P % -- "${2#%}")
        return 0
    fi
    # COMP_WORDS is cut at every colon and equals sign, so the line goes over whole.
    mapfile -t COMPREPLY < <(JOBS_COMPLETE=bash __@ID@_run \
        "${COMP_LINE:0:COMP_POINT}" "${2-}" "${COMP_TYPE-}" "${COLUMNS-}" 2>/dev/null </dev/null)
    if [[ ${COMPREPLY[0]-} == :files ]]; then
        COMPREPLY=()
        compopt -o default 2>/dev/null
    else
        # Before 4.4, bash always sorts.
        compopt -o nosort 2>/dev/null
    fi
    return 0
}
complete -F __@ID@_complete @COMPLETED@
