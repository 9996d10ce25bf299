#!/usr/bin/env bash
# Usage, as root: slurm.sh COMMAND...
# Runs a command, such as srun, on a single-node Slurm cluster in a private network namespace.
# The Slurm daemons are killed when this script exits.
set -euo pipefail
if [[ $$ != 1 ]]; then exec unshare --net --uts --mount-proc --pid --fork --kill-child "$0" "$@"; fi

mount -t tmpfs -o mode=755 tmpfs /run
# Slurm cannot resolve host names on a host that has only the loopback address.
ip link set lo up
ip address add 10.78.0.1/32 dev lo
hostname node
printf '127.0.0.1 localhost node\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
mkdir /run/munge /run/slurm
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed

export SLURM_CONF=/run/slurm/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=node
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
SlurmctldLogFile=/run/slurm/slurmctld.log
SlurmdLogFile=/run/slurm/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=node CPUs=4
PartitionName=all Nodes=node Default=YES
END
slurmctld
slurmd
for _ in {1..100}; do
  if [[ $(sinfo --noheader --format %t) == idle ]]; then
    "$@"
    exit
  fi
  sleep 0.1
done
tail /run/slurm/*.log >&2
exit 1
