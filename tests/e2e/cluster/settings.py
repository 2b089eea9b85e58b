"""Command lines and configuration files of the private cluster. The addresses are those of isolate.sh."""

import json

import trustme

from tests.e2e.cluster import images

CONTROL_PLANE = "10.200.0.1"


def write_credentials(folder):
    """One certificate serves every part; trials and the operator get their own ServiceAccount tokens."""
    authority = trustme.CA()
    names = (CONTROL_PLANE, "10.202.0.1", "kubernetes.default.svc")
    leaf = authority.issue_cert(*names, common_name="admin", organization_name="system:masters")
    authority.cert_pem.write_to_path(folder / "ca.crt")
    leaf.cert_chain_pems[0].write_to_path(folder / "admin.crt")
    leaf.private_key_pem.write_to_path(folder / "admin.key")
    cluster = {"server": f"https://{CONTROL_PLANE}:6443", "certificate-authority": f"{folder}/ca.crt"}
    user = {"client-certificate": f"{folder}/admin.crt", "client-key": f"{folder}/admin.key"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "e2e", "cluster": cluster}],
        "users": [{"name": "admin", "user": user}],
        "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "admin"}}],
        "current-context": "e2e",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))


def etcd():
    # /run is this cluster's own tmpfs, so a busy disk does not cost anyone a Lease.
    return ["etcd", "--data-dir=/run/etcd"]


def api_server(folder):
    return [
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={CONTROL_PLANE}",
        "--service-cluster-ip-range=10.202.0.0/16",
        "--authorization-mode=RBAC",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        f"--client-ca-file={folder}/ca.crt",
        f"--tls-cert-file={folder}/admin.crt",
        f"--tls-private-key-file={folder}/admin.key",
        f"--kubelet-client-certificate={folder}/admin.crt",
        f"--kubelet-client-key={folder}/admin.key",
        "--kubelet-preferred-address-types=InternalIP",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={folder}/admin.key",
        f"--service-account-signing-key-file={folder}/admin.key",
    ]


def api_clients(folder):
    alone = [f"--kubeconfig={folder}/kubeconfig", "--leader-elect=false", "--secure-port=0"]
    (folder / "Corefile").write_text(
        f".:53 {{\n bind {CONTROL_PLANE}\n errors\n"
        f" kubernetes cluster.local in-addr.arpa {{\n  kubeconfig {folder}/kubeconfig e2e\n }}\n}}\n"
    )
    return [
        ["kube-scheduler", *alone],
        [
            "kube-controller-manager",
            *alone,
            f"--root-ca-file={folder}/ca.crt",
            f"--service-account-private-key-file={folder}/admin.key",
            f"--flex-volume-plugin-dir={folder}/flex",
            "--pvclaimbinder-sync-period=1s",
        ],
        ["coredns", f"-conf={folder}/Corefile"],
    ]


def write_node(folder, number):
    node = folder / f"node-{number}"
    (node / "cni").mkdir(parents=True)
    (node / "containerd.toml").write_text(_containerd(node))
    (node / "cni/10-pods.conflist").write_text(json.dumps(_pod_network(number)))
    (node / "kubelet.yaml").write_text(json.dumps(_kubelet(folder, node)))
    return node


def _containerd(node):
    return f"""
version = 2
root = "{node}/containerd"
state = "{node}/state"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.full_name(images.PAUSE)}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{node}/cni" }}
"""


def _pod_network(number):
    addresses = {"type": "host-local", "subnet": f"10.201.{number}.0/24"}
    bridge = {"type": "bridge", "isDefaultGateway": True, "hairpinMode": True, "ipam": addresses}
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}


def _kubelet(folder, node):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "authentication": {"x509": {"clientCAFile": f"{folder}/ca.crt"}},
        "clusterDNS": [CONTROL_PLANE],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "volumePluginDir": f"{node}/flex",
        # The disk is the machine's, and an image that was collected could not be pulled again.
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
        # Brings a changed ConfigMap into a pod in seconds, not a minute.
        "syncFrequency": "10s",
    }
