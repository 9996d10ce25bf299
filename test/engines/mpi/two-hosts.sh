#!/usr/bin/env bash
# Usage, as root: two-hosts.sh MPIEXEC -n N PROGRAM...
# Runs a job on two hosts that are network namespaces joined by a veth pair, so that ranks on different hosts use TCP.
# The namespaces, and every process in them, are destroyed when this script exits.
set -euo pipefail
script_directory=$(dirname "$(realpath "$0")")
if [[ $$ != 1 ]]; then exec unshare --net --mount-proc --pid --fork --kill-child "$0" "$@"; fi

mount -t tmpfs tmpfs /run
printf '127.0.0.1 localhost\n10.77.0.1 h1\n10.77.0.2 h2\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
ip link set lo up
for host in h1 h2; do ip netns add $host; done
ip -n h1 link add eth0 type veth peer name eth0 netns h2
for number in 1 2; do
  mkdir /run/h$number
  ip -n h$number address add 10.77.0.$number/24 dev eth0
  ip -n h$number link set eth0 up
  ip -n h$number link set lo up
done
# UCX ignores a link that has no carrier yet.
for host in h1 h2; do
  until ip -n $host link show eth0 | grep -q 'state UP'; do sleep 0.05; done
done

mpiexec=$1
shift
agent=$script_directory/enter-host.sh
open_mpi=(--allow-run-as-root --host h1:8,h2:8 --map-by NODE --bind-to none --mca pml ob1)
case $("$mpiexec" --version) in
*HYDRA*) flags=(-launcher rsh -launcher-exec "$agent" -hosts h1,h2 -iface eth0) ;;
*") 4."*) flags=("${open_mpi[@]}" --mca plm_rsh_agent "$agent" --mca btl tcp,self,vader) ;;
*) flags=("${open_mpi[@]}" --prtemca plm_ssh_agent "$agent" --mca btl tcp,self,sm) ;;
esac
export UCX_TLS=tcp,self UCX_NET_DEVICES=eth0
"$agent" h1 "$(printf '%q ' "$mpiexec" "${flags[@]}" "$@")"
