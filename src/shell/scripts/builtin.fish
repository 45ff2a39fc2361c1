function __jobs_is_builtin
    not set -q argv[1]
    or string match --quiet --regex -- '^(%.*|[0-9]+|-[cglpq]+|--(|command|group|last|pid|query|quiet))$' $argv[1]
end

# Whether the builtin would fail on `jobs 12` or `jobs -p gpu`, because the shell has no such job.
function __jobs_would_fail
    if string match --quiet --regex -- '^[0-9]+$' "$argv[1]"
        not builtin jobs --quiet $argv[1] 2>/dev/null
    else
        string match --quiet --regex -- '^-[cpq] [A-Za-z]' "$argv"
    end
end

function __jobs_completing_builtin
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -e words[1]
    __jobs_is_builtin $words
end

# Load fish's own completions for the builtin, and keep its flags out of `jobs ls -<TAB>`.
if status is-interactive; and not functions --query jobs
    complete --do-complete 'jobs %' >/dev/null
    set -l rules (complete --command jobs | string match --invert '*__jobs_complete*')
    complete --command jobs --erase
    string join \n -- $rules' --condition __jobs_completing_builtin' | source
    complete --command jobs --no-files --keep-order --arguments '(__jobs_complete)'
end

function jobs --description 'Batch jobs, or the jobs of this shell'
    if __jobs_is_builtin $argv; and not __jobs_would_fail $argv
        builtin jobs $argv
    else
        __jobs_run $argv
    end
end
