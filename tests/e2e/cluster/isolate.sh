#!/bin/sh
# Furnishes new network, mount, process and cgroup namespaces for NODES nodes, then runs COMMAND in them.
# Usage, under unshare: isolate.sh DIR NODES COMMAND...
set -eu
dir=$1 nodes=$2
shift 2

if [ $$ != 1 ] || ip -oneline link show up | grep -q .; then
    echo "isolate.sh must be the first process of new namespaces: a kubelet rewrites the whole machine." >&2
    exit 1
fi

mount -t tmpfs tmpfs /run

# Mounted again, the hierarchies start at this process's own cgroup.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mount -t tmpfs tmpfs /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
else
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    cut -d: -f2 /proc/self/cgroup | grep . | while read -r controllers; do
        mkdir "/sys/fs/cgroup/${controllers#name=}"
        case $controllers in name=*) options=none,$controllers ;; *) options=$controllers ;; esac
        mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/${controllers#name=}"
    done
fi

# These settings belong to the whole machine. The kubelet finds the values it wants and can change none.
for folder in /proc/sys/vm /proc/sys/kernel; do
    mount --bind "$folder" "$folder"
    mount -o remount,bind,ro "$folder"
done
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p "$dir" sysctl.XXXX)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done

# The control plane is 10.200.0.1, node N is 10.200.0.(10 + N), and its pods are 10.201.N.0/24.
ip link set lo up
ip link add nodes type bridge
ip address add 10.200.0.1/24 dev nodes
ip link set nodes up
for node in $(seq "$nodes"); do
    ip netns add "node-$node"
    ip link add "node-$node" type veth peer name eth0 netns "node-$node"
    ip link set "node-$node" master nodes up
    ip -n "node-$node" link set lo up
    ip -n "node-$node" address add "10.200.0.$((10 + node))/24" dev eth0
    ip -n "node-$node" link set eth0 up
    ip -n "node-$node" route add default via 10.200.0.1
    ip route add "10.201.$node.0/24" via "10.200.0.$((10 + node))"
    for other in $(seq "$nodes"); do
        [ "$other" = "$node" ] ||
            ip -n "node-$node" route add "10.201.$other.0/24" via "10.200.0.$((10 + other))"
    done
done
ip route add 10.202.0.0/16 via 10.200.0.11 # Services

# The first process of a namespace has to reap the others' orphans.
exec catatonit -- "$@"
