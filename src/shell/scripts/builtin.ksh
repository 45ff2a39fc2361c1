# shellcheck shell=ksh
unalias jobs 2>/dev/null || :
function jobs {
    case ${1-%} in
    # In `jobs 12` and `jobs -p gpu`, the word is for the builtin only if the shell has such a job.
    [0-9]*) if command jobs -p "$1" >/dev/null 2>&1; then command jobs "$@"; else __jobs_run "$@"; fi ;;
    -[np]) if [[ ${2-} == [A-Za-z]* ]]; then __jobs_run "$@"; else command jobs "$@"; fi ;;
    %* | -- | -+([lnpz])) command jobs "$@" ;;
    *) __jobs_run "$@" ;;
    esac
}
