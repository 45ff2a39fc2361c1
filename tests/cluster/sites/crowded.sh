# shellcheck shell=bash
# The site profile `crowded`: mixed hardware, many ways to share it, and job ids that have wrapped.
# plain.sh says when each function runs.
# shellcheck disable=SC2034,SC2154 # ../slurm and ../sge use and set the variables.

# Prints bob's jobs from before the ids wrapped, as: number, array's number (or 0), task, submit time, exit code.
# Of every eight numbers, four are the tasks of an array and four are single jobs. Half of each kind failed.
old_jobs() {
  local id submitted=$(($(date +%s) - 40 * 86400))
  for ((id = 1; id < 800; id += 8)); do
    # In Slurm the last task keeps the array's own number.
    printf '%s\n' "$((id + 1)) $id 1" "$((id + 2)) $id 2" "$((id + 3)) $id 3" "$id $id 4" "$((id + 4)) 0 0" \
      "$((id + 5)) 0 0" "$((id + 6)) 0 0" "$((id + 7)) 0 0"
  done | awk -v submitted="$submitted" '{ print $0, submitted + ($2 ? $2 : $1) * 60, $1 % 2 * 7 }'
}

slurm_nodes=(node0{1..7})

site_configure_slurm() {
  local shards=
  if slurm_is_at_least 22.05; then shards=yes; fi
  set_options "$d/slurm.conf" "GresTypes=gpu${shards:+,shard}" \
    "AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100${shards:+,gres/shard}" \
    PreemptType=preempt/partition_prio PreemptMode=REQUEUE
  # No machine ever answers for a cloud node, so one that gets a job boots for 18 hours.
  set_options "$d/slurm.conf" ResumeProgram=/bin/true ResumeTimeout=65000 SuspendProgram=/bin/true \
    SuspendTime=600 SuspendTimeout=5 'SuspendExcNodes=node[01-07]'
  # Older releases hide cloud nodes that are off, unless they have this setting.
  slurm_is_at_least 23.02 || set_options "$d/slurm.conf" PrivateData=cloud

  sed -i -e 's/^NodeName=DEFAULT CPUs=8/NodeName=DEFAULT CPUs=16 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2/' \
    -e '/^PartitionName=gpu /s/node04/node[04-05]/' "$d/slurm.conf"
  cat >>"$d/slurm.conf" <<CONF
NodeName=node05 NodeHostname=$host NodeAddr=127.0.0.1 Port=$((port + 15)) Gres=gpu:v100:2${shards:+,shard:8}
NodeName=node06 NodeHostname=$host NodeAddr=127.0.0.1 Port=$((port + 16))
NodeName=node07 NodeHostname=$host NodeAddr=127.0.0.1 Port=$((port + 17))
NodeName=cloud01 NodeAddr=127.0.0.1 Port=$((port + 21)) State=CLOUD
NodeName=cloud02 NodeAddr=127.0.0.1 Port=$((port + 22)) State=CLOUD
PartitionName=shared Nodes=node06 MaxTime=2-00:00:00 DefaultTime=01:00:00 OverSubscribe=FORCE:2
PartitionName=scavenge Nodes=node07 MaxTime=2-00:00:00 DefaultTime=01:00:00 PriorityTier=0
PartitionName=urgent Nodes=node07 MaxTime=2-00:00:00 DefaultTime=01:00:00 PriorityTier=1
PartitionName=cloud Nodes=cloud[01-02] MaxTime=2-00:00:00 DefaultTime=01:00:00
CONF
  printf 'NodeName=node05 Name=gpu Type=v100 File=%s\n' /dev/random /dev/urandom >>"$d/gres.conf"
  [[ -z $shards ]] || echo 'NodeName=node05 Name=shard Count=8' >>"$d/gres.conf"
}

site_fill_slurm_accounting() {
  local id array task submitted code
  local bob tres=1=2,2=1000,4=1 completed=3 failed=5 no_task=4294967294
  bob="$(id -u bob), $(id -g bob), (select id_assoc from testbed_assoc_table where user = 'bob')"
  {
    # The table has other columns in each release. This gives them all an empty value.
    echo "set sql_mode = '';"
    old_jobs | while read -r id array task submitted code; do
      echo "insert into testbed_job_table (id_job, id_array_job, id_array_task, het_job_offset, job_name, id_user,
        id_group, id_assoc, id_qos, account, \`partition\`, nodelist, nodes_alloc, cpus_req, mem_req, tres_req,
        tres_alloc, timelimit, work_dir, time_submit, time_eligible, time_start, time_end, state, exit_code)
        values ($id, $array, $((array ? task : no_task)), $no_task, 'before-the-wrap', $bob, 1, 'physics', 'batch',
        'node01', 1, 2, 1000, '$tres', '$tres', 60, '/home/bob', $submitted, $submitted, $submitted + 10,
        $submitted + 610, $((code ? failed : completed)), $((code << 8)));"
    done
  } | mariadb --no-defaults -S "$d/db.sock" slurm_acct_db
}

site_finish_slurm() {
  scontrol create reservation ReservationName=course Users=bob StartTime=now Duration=30-00:00:00 \
    Nodes=node02 CoreCnt=2
}

sge_hosts=(node01 node02)

site_configure_sge() {
  set_complexes 'h_vmem h_vmem MEMORY <= YES JOB 1G 0' 'exclusive excl BOOL EXCL YES YES 0 1000'
  qconf -mattr exechost complex_values h_vmem=64G,exclusive=true node01
  qconf -mattr exechost complex_values h_vmem=16G,exclusive=true node02
  qconf -aattr queue hostlist node02 all.q
  qconf -aattr queue slots '[node02=8]' all.q
  cat >"$d/quotas" <<CONF
{
  name short_slots
  enabled TRUE
  limit users {*} queues short.q to slots=2
}
CONF
  qconf -Arqs "$d/quotas"

  old_jobs | awk '{
    printf "all.q:node01:bob:bob:before-the-wrap:%d:sge:0:%d:%d:%d:0:%d:600:", $2 ? $2 : $1, $4, $4 + 10, $4 + 610, $5
    printf "580.250000:4.500000:200124.000000:0:0:0:0:51000:0:0:0.000000:8:0:0:0:30:12:NONE:defaultdepartment:"
    printf "NONE:1:%d:584.750000:110.200000:0.010000:-l h_rt=3600,h_vmem=1G:0.000000:NONE:215000000.000000:0:0\n", $3
  }' >>"$d/default/common/accounting"
}
