# Sets up jobs and its completion in bash. Source it from ~/.bashrc.
# shellcheck shell=bash
case $- in *i*) eval "$(env jobs init bash)" ;; esac
