# shellcheck shell=bash
# Routes by the real arguments. The first is the word `jobs` that ends the alias.
function __jobs {
    shift
    if __jobs_is_builtin "$@" && ! __jobs_would_fail "$@"; then builtin jobs "$@"; else __jobs_run "$@"; fi
}

# Whether the builtin would fail on `jobs 12` or `jobs -s pending`, because the shell has no such job.
function __jobs_would_fail {
    case "${1-} ${2-}" in
    [0-9]*) ! builtin jobs -p "$1" >/dev/null 2>&1 ;;
    -[nps]' '[A-Za-z]*) ! builtin jobs -p "$2" >/dev/null 2>&1 ;;
    *) return 1 ;;
    esac
}

function __jobs_is_builtin {
    case ${1-%} in
    %* | [0-9]* | --) return 0 ;;
    -*[!lnprsx]*) return 1 ;;
    -?*) return 0 ;;
    *) return 1 ;;
    esac
}

# In a pipeline bash keeps its job table for the builtin alone, and a function sees none. So in a subshell this reads
# the text of the command from stdin, and prints what must stand before the word `jobs`.
function __jobs_prefix {
    local line='' first='' prefix=(__jobs)
    IFS= read -r line
    IFS=' ' read -r first _ <<<"${line#*'BASH_COMMAND)} jobs'}"
    if [[ $line != *'BASH_COMMAND)} jobs'* || $first == *[\$\`\"\'\\]* ]]; then
        # The text does not tell: `jobs $flags`, or a trap, where it is another command's. What `jobs -x` runs
        # keeps the table. It also rewrites %1 and ignores `|| true` under `set -e`, so it is the last resort.
        [[ -z ${IFS-unset} ]] || prefix=(jobs -x __jobs)
    elif [[ -z $first || $first == [\<\>\&]* ]] || __jobs_is_builtin "$first"; then
        return 0
    fi
    printf %s "${prefix[*]}"
}

# Outside a subshell the prefix is __jobs[0]. This text is copied into functions that call `jobs`, and an exported one
# runs where nothing above is defined: sed decides there. Should all of it fail, what is left is the builtin.
# shellcheck disable=SC2034
__jobs=(__jobs)
alias jobs='${__jobs[BASHPID!=$$]-$({ __jobs_prefix || sed -En "s/.*[)]. jobs ([a-z]|-[-v]).*/env/p"; } 2>&- <<<$BASH_COMMAND)} jobs'

# A script that runs this itself wants the alias. A start-up file must not turn on all the others for every script.
if [[ ${BASH_SOURCE[0]-$0} == "$0" ]]; then shopt -s expand_aliases; fi
