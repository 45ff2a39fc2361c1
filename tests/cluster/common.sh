# shellcheck shell=bash
# Where a test cluster lives and how to get inside it. Sourced by the scripts in this folder.
#
# A cluster is one set of namespaces, held by an idle first process. Its network has no route to the
# outside, since the daemons listen on every interface. It has its own process ids, so that ending the first process
# ends everything.
# shellcheck disable=SC2034 # The scripts that source this file use its variables.

scripts=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
release=${CLUSTER_RELEASE:-}
root=${release:+/var/tmp/jobs-chroots/$release}
dir=$(readlink -m "${CLUSTER_DIR:-/var/tmp/jobs-cluster${release:+-$release}}")
host=node01
port=6810
# The network between node01 (.1) and Grid Engine's second host (.2). Both ends are inside the cluster.
link=192.0.2
users=(amy bob)
# Where PBS is installed, if this is a cluster of PBS.
pbs=
[[ ! -L $dir/pbs-installation ]] || pbs=$(readlink "$dir/pbs-installation")
user_path=$dir/bin:${pbs:+$pbs/bin:}/usr/local/bin:/usr/bin:/bin
# A cluster records its profile, so only `cluster up` needs CLUSTER_SITE.
site=plain
[[ ! -s $dir/site ]] || site=$(<"$dir/site")
settings=(
  "CLUSTER_DIR=$dir" "CLUSTER_SITE=$site" "SLURM_CONF=$dir/slurm/slurm.conf"
  "SGE_ROOT=$dir/sge" SGE_CELL=default "SGE_QMASTER_PORT=$((port + 8))" "SGE_EXECD_PORT=$((port + 9))"
  PBS_CONF_FILE=/run/pbs/pbs.conf
)
# Arguments for env that turn root's settings into a user's.
user_settings=()
# shellcheck source-path=SCRIPTDIR
source "$scripts/sites/plain.sh"
# shellcheck source=/dev/null
source "$scripts/sites/$site.sh"

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# Prints the running script's header.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit 2
}

await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "gave up waiting for: $*; logs are under $dir"
    sleep 0.1
  done
}

slurm_is_at_least() { printf 'slurm-wlm %s\n%s\n' "$1" "$(slurmctld -V)" | sort -CV; }

has_second_host() { ((${#sge_hosts[@]} > 1)); }

gone() { ! grep -qs '^State:.[^Z]' "/proc/$1"/task/*/status; }

# After a reboot a recorded process id may belong to anything, so the process must name this cluster.
holds_cluster() { grep -qszxF "CLUSTER_HELD=$dir" "/proc/$1/environ"; }

is_inside() { holds_cluster 1; }

# Prints the id of the cluster's first process, or fails if the cluster is down.
holder() {
  local pid
  [[ -s $dir/holder.pid ]] && pid=$(<"$dir/holder.pid") && holds_cluster "$pid" && echo "$pid"
}

# Replaces this shell with a command that runs as root inside the cluster.
enter() {
  local pid
  if is_inside; then exec env "${settings[@]}" "$@"; fi
  pid=$(holder) || die "no cluster runs in $dir; start one with: tests/cluster/cluster up"
  exec nsenter --target "$pid" --net --uts --ipc --mount --pid --root --wd env "${settings[@]}" "$@"
}

# Starts the running script again inside the cluster. Daemons and jobs inherit the environment, so it is emptied.
continue_inside() {
  [[ ${CLUSTER_SCRIPT:-} == "$0" ]] && return
  local script
  script=$(readlink -f "$0")
  enter env -i "${settings[@]}" CLUSTER_SCRIPT="$script" PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "$script" "$@"
}

# Runs a command as a user, from inside the cluster.
as_user() {
  setpriv --reuid "$1" --regid "$1" --init-groups \
    env "${user_settings[@]}" HOME="/home/$1" USER="$1" LOGNAME="$1" SHELL=/bin/bash PATH="$user_path" "${@:2}"
}
