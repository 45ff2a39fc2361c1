# shellcheck shell=ksh
unalias jobs 2>/dev/null || :
function jobs {
    case ${1-%} in
    %* | [0-9]* | -- | -+([lnpz])) command jobs "$@" ;;
    *) __jobs_run "$@" ;;
    esac
}
