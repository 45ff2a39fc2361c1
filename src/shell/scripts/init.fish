set -gx JOBS_SHELL fish

function __@ID@_run
    command env JOBS_COMMAND=@NAME@ @PROGRAM@ $argv
end

function __@ID@_complete
    set -l word (commandline --current-token --cut-at-cursor)
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l plain (string unescape -- "$word")
    set -lx JOBS_COMPLETE fish
    set -l lines (__@ID@_run $words "$plain" 2>/dev/null </dev/null)
    if test "$lines[1]" = :files
        # A command that fish knows nothing of gets its own file completion.
        complete --do-complete "__@ID@_files $word"
    else
        string join \n -- $lines
    end
end

if not set -q __@ID@_registered
    set -g __@ID@_registered
    complete --command=(string split ' ' '@COMPLETED@') --no-files --keep-order --arguments '(__@ID@_complete)'
end
