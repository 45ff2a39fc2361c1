# Sets up jobs in tcsh. Save this file, and `source` it from ~/.tcshrc.
#
# tcsh has no functions, and an alias of several commands would run the kill in `false && jobs kill 7`.
# So the alias is one command, which sources this file again with --route before the user's arguments.
if ( ! $?argv ) set argv = ()
set __jobs_words = ( $argv:q - - )
set __jobs_next = 'unset __jobs_words __jobs_next __jobs_file'
if ( "x$__jobs_words[1]" == x--route ) then
    set __jobs_next = 'env JOBS_COMMAND=jobs $__jobs_program:q'
    # $argv:q drops empty arguments, which would turn `--name ""` into something else. So each gets its own reference.
    @ __jobs_index = 2
    while ( $__jobs_index <= $#argv )
        set __jobs_next = "$__jobs_next"' $argv['$__jobs_index']:q""'
        @ __jobs_index ++
    end
    if ( jobs == jobs && ( $#argv == 1 || "x$__jobs_words[2]" == x-l || "x$__jobs_words[2]" == x-Z ) ) then
        # A word that comes from a variable is not looked up among the aliases. tcsh 6.21 refuses a quoted -l.
        set __jobs_builtin = jobs
        set __jobs_next = '$__jobs_builtin $argv[2-]'
    endif
else
    # A sourced file is not told its own path, but the shell holds it open.
    set __jobs_file = "`find -L /proc/$$/fd -type f -exec grep -qs '^# Sets up jobs in tcsh' '{}' ';' -exec readlink '{}' ';' -quit`"
    if ( "$__jobs_file" == "" ) then
        set __jobs_next = "sh -c 'echo error: save this text as a file, and source that file >&2; exit 2'"
    else
        setenv JOBS_SHELL tcsh
        set __jobs_source = "$__jobs_file"
        set __jobs_program = jobs
        alias jobs 'source $__jobs_source:q --route'
        # A command cannot hand over to tcsh's own file completion, so the usual places for a file have a rule.
        complete {jobs,hpc-jobs} 'C/-*/`env JOBS_COMPLETE=tcsh $__jobs_program:q`/' 'n/{submit,--,-o,--output}/f/' \
            'n/--work-dir/d/' 'p/*/`env JOBS_COMPLETE=tcsh $__jobs_program:q`/'
    endif
endif
# Last, because even `endif` would overwrite the exit code.
eval "$__jobs_next"
