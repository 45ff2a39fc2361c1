#!/bin/sh
# Reports a job's processes and the node's GPUs. The arguments are the variables, each as NAME=VALUE, that mark the
# job's processes. Each line starts with "jobs-top", since a login may print text of its own.
# shellcheck disable=SC2086,SC2016 # The lists of files must be split, and $ in single quotes is awk's.

sample() {
  read -r seconds _ <uptime
  echo "sample $seconds"
  cat [0-9]*/stat 2>/dev/null
}

# Prints "PID STATE CPUS PAGES" for each marked process and its descendants, without this script and its own.
# A process is known by its id and its start time. Its name may have any text, so fields count from the last ")".
members='
  $1 == "sample" { now[++round] = $2; next }
  /^[0-9]+ \(.*\) / {
    pid = $1
    sub(/^.*\) /, "")
    if (round == 1) { before[pid, $20] = $12 + $13; next }
    parent[pid] = $2; state[pid] = $1; pages[pid] = $22
    ticks[pid] = $12 + $13 - before[pid, $20]
  }
  END {
    count = split(marked, list, " ")
    for (i = 1; i <= count; i++) is_marked[list[i] + 0] = 1
    for (pid in parent) {
      found = 0
      for (up = pid; (up in parent) && up != probe && depth[pid]++ < 1000; up = parent[up])
        if (up in is_marked) found = 1
      if (found && up != probe)
        printf "%s %s %.2f %s\n", pid, state[pid], ticks[pid] / hertz / (now[2] - now[1]), pages[pid]
    }
  }'

# A broken driver can make nvidia-smi hang.
ask_gpus() {
  limit=
  if command -v timeout >/dev/null; then limit='timeout 10'; fi
  answer=$($limit nvidia-smi "$2" --format=csv,noheader,nounits) || echo 'jobs-top gpu-failure'
  printf '%s\n' "$answer" | sed "s/^/jobs-top $1 /"
}

main() {
  export LC_ALL=C
  cd /proc || exit
  for tool in awk grep getconf; do
    command -v $tool >/dev/null || { echo "jobs-top lacks $tool" && exit; }
  done
  samples=$(sample; sleep 1; sample)
  marked=$(echo [0-9]*/environ)
  for mark; do marked=$(grep -lszxF -e "$mark" $marked | tr '\n' ' '); done
  echo
  echo "jobs-top page $(getconf PAGESIZE)"
  printf '%s\n' "$samples" | awk -v marked="$marked" -v probe=$$ -v hertz="$(getconf CLK_TCK)" "$members" |
    while read -r pid rest; do
      words=$(head -c 4096 "$pid/cmdline" 2>/dev/null | tr '\0\n' '  ')
      [ -n "$words" ] || read -r words 2>/dev/null <"$pid/comm" || continue
      printf 'jobs-top process %s %s %s\n' "$pid" "$rest" "$words"
    done
  if command -v nvidia-smi >/dev/null; then
    grep -hsz '^CUDA_VISIBLE_DEVICES=' $marked | tr '\0' '\n' | sort -u | sed 's/^[^=]*=/jobs-top visible /'
    ask_gpus gpu --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,name
    ask_gpus gpu-process --query-compute-apps=gpu_uuid,pid,used_memory
  fi
  echo 'jobs-top end'
}

# The script itself comes on stdin, so nothing else may read from there.
main "$@" </dev/null
