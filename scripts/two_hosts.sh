#!/usr/bin/env bash
# Run a command on two ranks on each of two hosts: network namespaces with their own names, joined
# only by a virtual cable. Needs root, iproute2 and MPICH's mpirun. Prints the bytes on the cable.
#   scripts/two_hosts.sh python -m montezuma_backward.train game=montezuma max_minutes=1
set -euo pipefail

if [ "${1:-}" = --enter ]; then # mpirun's stand-in for ssh: --enter NAMESPACE_PREFIX ADDRESS COMMAND...
    host=$2-${3##*.}
    shift 3
    exec ip netns exec "$host" unshare --uts --ipc sh -c "hostname $host && exec $*"
fi

prefix=backward$$
launcher=$(mktemp)
trap 'rm -f "$launcher"; ip netns delete $prefix-1; ip netns delete $prefix-2' EXIT
printf '#!/usr/bin/env bash\nexec bash %q --enter %s "$@"\n' "$(realpath "$0")" $prefix >"$launcher"
chmod +x "$launcher"

ip netns add $prefix-1
ip netns add $prefix-2
ip link add cable netns $prefix-1 type veth peer name cable netns $prefix-2
for number in 1 2; do
    ip -netns $prefix-$number address add 10.77.0.$number/24 dev cable
    ip -netns $prefix-$number link set cable up
    ip -netns $prefix-$number link set lo up
done

# MPICH would otherwise notice that the hosts share a kernel, and try shared memory or loopback.
export UCX_TLS=tcp,self UCX_NET_DEVICES=cable FI_PROVIDER=tcp FI_TCP_IFACE=cable
ip netns exec $prefix-1 "${MPIRUN:-mpirun}" -launcher rsh -launcher-exec "$launcher" -iface cable \
    -hosts 10.77.0.1:2,10.77.0.2:2 -n 4 "$@"
echo "Bytes sent between the hosts: $(ip netns exec $prefix-2 cat /sys/class/net/cable/statistics/tx_bytes)"
