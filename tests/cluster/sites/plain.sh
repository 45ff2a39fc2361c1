# shellcheck shell=bash
# The site profile `plain`: the settings in ../slurm and ../sge, with no change.
# Every other profile is read after this file, and replaces the parts that it needs.
# shellcheck disable=SC2034 # ../slurm and ../sge use the variables.

# The nodes that get a slurmd.
slurm_nodes=(node0{1..4})

# Changes Slurm's files in $d before any daemon starts.
site_configure_slurm() { :; }

# Runs when accounting is up, before slurmctld starts.
site_fill_slurm_accounting() { :; }

# Runs when all nodes are idle.
site_finish_slurm() { :; }

# Grid Engine's execution hosts: node01, and optionally node02.
sge_hosts=(node01)
sge_gpu_resource=gpu
sge_flush_seconds=0

# Changes Grid Engine's configuration before the execution daemons start.
site_configure_sge() { :; }
