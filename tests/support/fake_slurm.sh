#!/bin/bash
# Answers as squeue or sacct would, with the fields and the separator that were asked for.
# Usage: fake_slurm.sh PROGRAM ROWS NOW [ARGUMENT...], where the file ROWS holds lines of "row Field=value ...".
set -f
program=$1 rows=$2 now=$3
shift 3
fields=() ids='' delimiter='|' ended='' steps='' listed=''
[ "$program" = sacct ] && ended=yes steps=too

for argument; do
    case $argument in
    --Format=* | --format=*) IFS=, read -ra fields <<<"${argument#*=}" ;;
    --delimiter=*) delimiter=${argument#*=} ;;
    --jobs=*) ids=,${argument#*=}, ;;
    --states=all) ended=yes ;;
    --steps) steps=only ;;
    --allocations) steps='' ;;
    --helpformat) grep -o '[A-Za-z]*=' "$rows" | tr '=' ' ' && exit ;;
    esac
done

defaults=(
    Account=physics Partition=batch QOS=normal Cluster=main "WorkDir=$PWD" ExitCode=0:0 DerivedExitCode=0:0
    UserName=amy Name=fit Reason=None 'Dependency=(null)' ArrayTaskID=N/A HetJobID=N/A HetJobOffset=N/A BatchFlag=1
    'tres-alloc=cpu=1,mem=500M,node=1' TimeLimit=1:00:00 TimeUsed=1:40 exit_code=0 PriorityLong=100 NodeList=node01
    "SubmitTime=$((now - 200))" "StartTime=$((now - 100))" "EndTime=$now"
    User=amy JobName=fit 'AllocTRES=cpu=1,mem=500M,node=1' TimelimitRaw=60 ElapsedRaw=100 Priority=100
    "Submit=$((now - 200))" "Start=$((now - 100))" "End=$now"
)

row() {
    local -A job
    local pair field
    for pair in "${defaults[@]}" "$@"; do job[${pair%%=*}]=${pair#*=}; done
    : "${job[JobIDRaw]:=${job[JobID]}}" "${job[ArrayJobID]:=${job[JobID]}}"
    if [ "$program" = squeue ]; then : "${job[State]:=R}"; else : "${job[State]:=COMPLETED}"; fi
    job[StateCompact]=${job[State]}
    [[ $program = squeue && ${job[State]} = PD ]] && job[NodeList]='' job[StartTime]=N/A

    case $steps:${job[JobID]}${job[StepID]} in :*.*) return ;; only:*.*) ;; only:*) return ;; esac
    [[ -z $ended && ${job[State]} =~ ^(CD|F|CA|TO|OOM|NF|PR|BF|DL)$ ]] && return
    for field in JobID JobIDRaw ArrayJobID HetJobID ''; do
        [ -z "$field" ] && return
        [[ -z $ids || $ids = *,"${job[$field]%%[._+]*}",* ]] && break
    done
    for field in "${fields[@]}"; do
        [[ $field = *:0* ]] && delimiter=${field#*:0}
        printf %s%s "${job[${field%%:*}]}" "$delimiter"
    done
    echo
    listed=yes
}

# shellcheck source=/dev/null
. "$rows"
if [[ $program = squeue && -z $listed && $ids =~ ^,[0-9]+,$ ]]; then
    echo 'slurm_load_jobs error: Invalid job id specified' >&2
    exit 1
fi
