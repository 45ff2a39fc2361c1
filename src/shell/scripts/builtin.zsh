function __jobs_is_builtin {
    emulate -L zsh
    case ${1-%} in
    (%* | [0-9]* | -- | -Z*) return 0 ;;
    (-*[^dlprs]*) return 1 ;;
    (-?*) return 0 ;;
    (*) return 1 ;;
    esac
}

unalias jobs 2>/dev/null || :
function jobs {
    if __jobs_is_builtin "$@"; then builtin jobs "$@"; else __jobs_run "$@"; fi
}
