export JOBS_SHELL=zsh

function __@ID@_run {
    JOBS_COMMAND=@NAME@ command env @PROGRAM@ "$@"
}

function __@ID@_complete {
    if [[ @NAME@ == jobs && $service == jobs ]] && [[ -n $words[2] ]] && __jobs_is_builtin "${(Q)words[2]}"; then
        _jobs_builtin
        return
    fi
    local -a lines described
    local line text result=1
    lines=(${(f)"$(JOBS_COMPLETE=zsh __@ID@_run "${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null </dev/null)"})
    if [[ $lines[1] == :files ]]; then
        compset -P '--[^=]#='
        _files
        return
    fi
    for line in $lines; do
        text=${${line#*$'\t'}//\\/\\\\}
        described+=("${${line%%$'\t'*}//:/\\:}${text:+:$text}")
    done
    _describe -V values described && result=0
    if [[ @NAME@ == jobs && $service == jobs && $CURRENT == 2 && $PREFIX == - ]]; then
        _jobs_builtin && result=0
    fi
    return result
}

# compinit may come later in .zshrc, and it forgets what was registered before. So this waits for the first prompt.
function __@ID@_register {
    emulate -L zsh
    precmd_functions=(${precmd_functions:#__@ID@_register})
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
    compdef __@ID@_complete @COMPLETED@
}
typeset -ga precmd_functions
precmd_functions+=(__@ID@_register)
if (( ${+functions[compdef]} )); then compdef __@ID@_complete @COMPLETED@; fi
