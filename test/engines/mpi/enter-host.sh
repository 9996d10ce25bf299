#!/usr/bin/env bash
# Replaces ssh between the hosts of two-hosts.sh: enter-host.sh HOST COMMAND...
host=$1
shift
export TMPDIR=/run/$host
# Benchmarks set PIN_HOSTS_TO_CORES to pin each host to a separate core, since real hosts share no cores.
if [[ ${PIN_HOSTS_TO_CORES-} ]]; then taskset -p -c $((${host#h} - 1)) $$ >/dev/null; fi
exec ip netns exec "$host" unshare --uts bash -c "hostname $host; $*"
