# shellcheck shell=bash
# The site profile `private`: users see little, and resources have the site's own names.
# plain.sh says when each function runs.
# shellcheck disable=SC2034,SC2154 # The scripts that source this file use and set the variables.

# Users get Slurm's configuration from the controller. Daemons and root read the file.
user_settings=(-u SLURM_CONF "SLURM_CONF_SERVER=127.0.0.1:$port")

site_configure_slurm() {
  set_options "$d/slurm.conf" PrivateData=accounts,events,jobs,nodes,partitions,reservations,usage,users \
    SlurmctldParameters=enable_configless SelectTypeParameters=CR_Core
  set_options "$d/slurmdbd.conf" PrivateData=accounts,events,jobs,reservations,usage,users
  sed -i -e '/^AccountingStorageTRES=/d' -e '/^DefMemPerCPU=/d' "$d/slurm.conf"
  # A client must reach munged before it has the configuration, so the socket also needs its default path.
  ln -s "$d/munge/socket" /run/munge/munge.socket.2

  slurm_is_at_least 24.05 || return 0
  # Only sackd signs for users, as on a login node. Without disable_sack every other daemon would do so too.
  set_options "$d/slurm.conf" AuthType=auth/slurm CredType=cred/slurm AuthInfo=cred_expire=5,disable_sack \
    SlurmctldParameters=enable_configless,enable_stepmgr PrologFlags=Contain
  set_options "$d/slurmdbd.conf" AuthType=auth/slurm AuthInfo=disable_sack
  sed -i '/^AccountingStoragePass=/d' "$d/slurm.conf"
  head -c 1024 /dev/urandom | install -m 600 /dev/stdin "$d/slurm.key"
  # A client can only fetch the configuration through munged. With sackd, it finds a copy here.
  install -D -m 644 "$d/slurm.conf" /run/slurm/conf/slurm.conf
}

sge_gpu_resource=cuda
sge_flush_seconds=15

site_configure_sge() {
  # tmem reserves memory for each slot, and a job without it never starts. h_vmem only limits a job.
  set_complexes 'tmem tmem MEMORY <= FORCED YES 0 0'
  qconf -mattr exechost complex_values tmem=64G node01

  qconf -au bob chemists
  printf '%s\n' 'name physics' 'oticket 0' 'fshare 0' 'acl NONE' 'xacl NONE' >"$d/physics"
  printf '%s\n' 'name chemistry' 'oticket 0' 'fshare 0' 'acl chemists' 'xacl NONE' >"$d/chemistry"
  qconf -Aprj "$d/physics"
  qconf -Aprj "$d/chemistry"
  local user
  for user in "${users[@]}"; do
    printf '%s\n' "name $user" 'oticket 0' 'fshare 0' 'delete_time 0' 'default_project physics' >"$d/$user"
    qconf -Auser "$d/$user"
  done
}
