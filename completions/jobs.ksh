# Sets up jobs and its completion in ksh. Source it from ~/.kshrc.
# shellcheck shell=ksh
case $- in *i*) eval "$(env jobs init ksh)" ;; esac
