# Sets up jobs and its completion in zsh. Source it from ~/.zshrc.
case $- in *i*) eval "$(env jobs init zsh)" ;; esac
