#!/bin/sh
# One node: containerd, kube-proxy and the kubelet, with the folders that they insist on to themselves.
# Usage, inside what isolate.sh made: node.sh NAME DIR KUBECONFIG ARCHIVE...
set -eu
name=$1 dir=$2 kubeconfig=$3
shift 3

if [ "$(stat -Lc %i /proc/self/ns/net)" != "$(stat -Lc %i "/run/netns/$name")" ]; then
    echo "node.sh must run in the network namespace $name." >&2
    exit 1
fi

hostname "$name"
for folder in /run /var/lib /var/log; do
    mount -t tmpfs tmpfs "$folder"
done
mkdir -p "$dir/kubelet" /var/lib/kubelet
mount --bind "$dir/kubelet" /var/lib/kubelet
mount --make-rshared /
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

containerd --config "$dir/containerd.toml" >"$dir/containerd.log" 2>&1 &
for archive in "$@"; do
    ctr --connect-timeout 60s --namespace k8s.io images import "$archive"
done

kube-proxy --kubeconfig "$kubeconfig" --proxy-mode iptables --cluster-cidr 10.201.0.0/16 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 \
    --oom-score-adj 0 >"$dir/kube-proxy.log" 2>&1 &
# A kubelet that is told to stop exits with 0 and is started again, after a time in which logs cannot be read.
while :; do
    kubelet --config "$dir/kubelet.yaml" --kubeconfig "$kubeconfig" &
    echo $! >"$dir/kubelet.pid"
    wait $!
    sleep 5
done
