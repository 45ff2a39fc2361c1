# Sets up jobs and its completion in fish. Put it in conf.d: in completions it would hide fish's own jobs.fish.
if status is-interactive
    env jobs init fish | source
end
