#!/bin/bash
# Answers as squeue or sacct would, with the jobs, the fields and the separator that were asked for.
# Usage: fake_slurm.sh PROGRAM ROWS NOW [ARGUMENT...], where the file ROWS holds lines of "row Field=value ...".
set -f
program=$1 rows=$2 now=$3
shift 3
fields=() ids='' delimiter='|' ended='' steps='' listed='' users='' states='' since='' until=''
[ "$program" = sacct ] && ended=yes steps=too

for argument; do
    case $argument in
    --Format=* | --format=*) IFS=, read -ra fields <<<"${argument#*=}" ;;
    --delimiter=*) delimiter=${argument#*=} ;;
    --jobs=*) ids=,${argument#*=}, ;;
    --user=*) users=,${argument#*=}, ;;
    --states=all) ended=yes ;;
    --state=* | --states=*) states=${argument#*=} ended=yes ;;
    --starttime=*) since=${argument#*=uts} ;;
    --endtime=*) until=${argument#*=uts} ;;
    --steps) steps=only ;;
    --allocations) steps='' ;;
    --helpformat) grep -o '[A-Za-z]*=' "$rows" | tr '=' ' ' && exit ;;
    esac
done

if [[ ! $since$until =~ ^[0-9]*$ ]]; then
    echo "$program: this fake reads only times such as uts1700000000" >&2
    exit 1
fi

# The field names of Slurm 22.05, and four that sacct gained later. Slurm ignores their case.
declare -A known
known[squeue]='
    Account AccrueTime admin_comment AllocNodes AllocSID ArrayJobID ArrayTaskID AssocID BatchFlag BatchHost
    BoardsPerNode BurstBuffer BurstBufferState Cluster ClusterFeature Command Comment Contiguous Container Cores
    CoreSpec CPUFreq cpus-per-task cpus-per-tres Deadline DelayBoot Dependency DerivedEC EligibleTime EndTime
    exit_code Feature GroupID GroupName HetJobID HetJobIDSet HetJobOffset JobArrayID JobID LastSchedEval Licenses
    MaxCPUs MaxNodes MCSLabel mem-per-tres MinCpus MinMemory MinTime MinTmpDisk Name Network Nice NodeList Nodes
    NTPerBoard NTPerCore NTPerNode NTPerSocket NumCPUs NumNodes NumTasks Origin OriginRaw OverSubscribe Partition
    PendingTime PreemptTime Prefer Priority PriorityLong Profile QOS Reason ReasonList Reboot ReqNodes ReqSwitch
    Requeue Reservation ResizeTime RestartCnt ResvPort SchedNodes SCT SelectJobInfo SiblingsActive SiblingsActiveRaw
    SiblingsViable SiblingsViableRaw Sockets SPerBoard StartTime State StateCompact STDERR STDIN STDOUT StepID
    StepName StepState SubmitTime system_comment Threads TimeLeft TimeLimit TimeUsed tres-alloc tres-bind tres-freq
    tres-per-job tres-per-node tres-per-socket tres-per-step tres-per-task UserID UserName Wait4Switch WCKey WorkDir'
known[sacct]='
    Account AdminComment AllocCPUS AllocNodes AllocTRES AssocID AveCPU AveCPUFreq AveDiskRead AveDiskWrite AvePages
    AveRSS AveVMSize BlockID Cluster Comment Constraints ConsumedEnergy ConsumedEnergyRaw Container CPUTime
    CPUTimeRAW DBIndex DerivedExitCode Elapsed ElapsedRaw Eligible End ExitCode Flags GID Group JobID JobIDRaw
    JobName Layout MaxDiskRead MaxDiskReadNode MaxDiskReadTask MaxDiskWrite MaxDiskWriteNode MaxDiskWriteTask
    MaxPages MaxPagesNode MaxPagesTask MaxRSS MaxRSSNode MaxRSSTask MaxVMSize MaxVMSizeNode MaxVMSizeTask McsLabel
    MinCPU MinCPUNode MinCPUTask NCPUS NNodes NodeList NTasks Partition Priority QOS QOSRAW Reason ReqCPUFreq
    ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin ReqCPUS ReqMem ReqNodes ReqTRES Reservation ReservationId Reserved
    ResvCPU ResvCPURAW Start State Submit SubmitLine Suspended SystemComment SystemCPU Timelimit TimelimitRaw
    TotalCPU TRESUsageInAve TRESUsageInMax TRESUsageInMaxNode TRESUsageInMaxTask TRESUsageInMin TRESUsageInMinNode
    TRESUsageInMinTask TRESUsageInTot TRESUsageOutAve TRESUsageOutMax TRESUsageOutMaxNode TRESUsageOutMaxTask
    TRESUsageOutMin TRESUsageOutMinNode TRESUsageOutMinTask TRESUsageOutTot UID User UserCPU WCKey WCKeyID WorkDir
    FailedNode Restarts StdErr StdOut'
names=" ${known[$program]//$'\n'/ } "
for field in "${fields[@]}"; do
    field=${field%%:*}
    [[ ${names,,} = *" ${field,,} "* ]] && continue
    echo "$program: error: Invalid field requested: \"$field\"" >&2
    exit 1
done

# A state can be given by its name or by its code.
declare -A codes=(
    [PENDING]=PD [RUNNING]=R [CONFIGURING]=CF [SUSPENDED]=S [COMPLETING]=CG [REQUEUED]=RQ [RESIZING]=RS [COMPLETED]=CD
    [FAILED]=F [CANCELLED]=CA [TIMEOUT]=TO [OUT_OF_MEMORY]=OOM [NODE_FAIL]=NF [PREEMPTED]=PR [BOOT_FAIL]=BF [DEADLINE]=DL
)
wanted_codes=,
for state in ${states//,/ }; do wanted_codes+=${codes[$state]:-$state},; done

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
    local pair field owner=User state
    for pair in "${defaults[@]}" "$@"; do job[${pair%%=*}]=${pair#*=}; done
    : "${job[JobIDRaw]:=${job[JobID]}}" "${job[ArrayJobID]:=${job[JobID]}}"
    if [ "$program" = squeue ]; then : "${job[State]:=R}"; else : "${job[State]:=COMPLETED}"; fi
    job[StateCompact]=${job[State]}
    case ${job[ArrayTaskID]},${job[HetJobID]} in
    N/A,N/A) job[JobArrayID]=${job[JobID]} ;;
    N/A,*) job[JobArrayID]=${job[HetJobID]}+${job[HetJobOffset]} ;;
    *[!0-9]*,*) job[JobArrayID]="${job[ArrayJobID]}_[${job[ArrayTaskID]}]" ;;
    *) job[JobArrayID]=${job[ArrayJobID]}_${job[ArrayTaskID]} ;;
    esac
    [[ $program = squeue && ${job[State]} = PD ]] && job[NodeList]='' job[StartTime]=N/A

    case $steps:${job[JobID]}${job[StepID]} in :*.*) return ;; only:*.*) ;; only:*) return ;; esac
    [[ -z $ended && ${job[State]} =~ ^(CD|F|CA|TO|OOM|NF|PR|BF|DL)$ ]] && return
    [ "$program" = squeue ] && owner=UserName
    [[ -z $users || $users = *,"${job[$owner]}",* ]] || return
    # sacct writes "CANCELLED by 4242".
    state=${job[State]%% *}
    [[ -z $states || $wanted_codes = *,"${codes[$state]:-$state}",* ]] || return
    # With states, sacct takes the jobs that ended in the window. Without them, it also takes those that ended later.
    if [[ ${job[End]} =~ ^[0-9]+$ ]]; then
        [[ $since && ${job[End]} -lt $since ]] && return
        [[ $states && $until && ${job[End]} -gt $until ]] && return
    fi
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
