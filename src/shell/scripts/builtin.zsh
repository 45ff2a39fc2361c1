function __jobs_is_builtin {
    emulate -L zsh
    case ${1-%} in
    (%* | [0-9]* | -- | -Z*) return 0 ;;
    (-*[^dlprs]*) return 1 ;;
    (-?*) return 0 ;;
    (*) return 1 ;;
    esac
}

# Whether the builtin would fail on `jobs 12` or `jobs -s pending`, because the shell has no such job.
function __jobs_would_fail {
    emulate -L zsh
    case "${1-} ${2-}" in
    ([0-9]*) ! builtin jobs -p "$1" >/dev/null 2>&1 ;;
    (-[ps]' '[A-Za-z]*) ! builtin jobs -p "$2" >/dev/null 2>&1 ;;
    (*) return 1 ;;
    esac
}

unalias jobs 2>/dev/null || :
function jobs {
    if __jobs_is_builtin "$@" && ! __jobs_would_fail "$@"; then builtin jobs "$@"; else __jobs_run "$@"; fi
}
