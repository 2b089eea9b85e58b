"""The control plane's command lines.

They run in the state folder and name files relative to it, so the folder's path may be of any length
and hold any character.
"""

from trialyard.sandbox.ports import LOOPBACK

ETCD, API_SERVER, SCHEDULER, CONTROLLER_MANAGER = (
    "etcd",
    "kube-apiserver",
    "kube-scheduler",
    "kube-controller-manager",
)
CONTROL_PLANE = (ETCD, API_SERVER, SCHEDULER, CONTROLLER_MANAGER)

# Unix sockets in the private folder: etcd has no port that another user could reach. It insists on
# names that look like host:port.
ETCD_SOCKET = "etcd:0"
_ETCD_CLIENTS, _ETCD_PEERS = f"unix://{ETCD_SOCKET}", "unix://etcd:1"

# No node lifecycle controller: nodes stay Ready with no heartbeats.
_CONTROLLERS = (
    "clusterrole-aggregation",
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "podgc",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "resourceclaim-controller",
    "resourcequota",
    "root-ca-cert-publisher",
    "serviceaccount",
    "statefulset",
    "taint-eviction-controller",
)
_CLIENT_OF_THE_API = ("--kubeconfig=../kubeconfig", "--leader-elect=false", "--secure-port=0")


def _rate(qps: int) -> list[str]:
    return [f"--kube-api-qps={qps}", f"--kube-api-burst={2 * qps}"]


def arguments(api_port: int, scheduler_qps: int | None) -> dict[str, list[str]]:
    return {
        ETCD: [
            "--data-dir=etcd",
            f"--listen-client-urls={_ETCD_CLIENTS}",
            f"--advertise-client-urls={_ETCD_CLIENTS}",
            f"--listen-peer-urls={_ETCD_PEERS}",
            f"--initial-advertise-peer-urls={_ETCD_PEERS}",
            f"--initial-cluster=default={_ETCD_PEERS}",
            # A lone member still waits out one election before it serves.
            "--heartbeat-interval=40",
            "--election-timeout=200",
            # Writes survive the death of the process, and a sandbox does not outlive the machine's.
            "--unsafe-no-fsync",
            "--logger=zap",
            "--log-level=error",
        ],
        API_SERVER: [
            f"--etcd-servers={_ETCD_CLIENTS}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={api_port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.pem",
            "--token-auth-file=tokens.csv",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--kubelet-certificate-authority=ca.crt",
            "--kubelet-client-certificate=client.pem",
            "--kubelet-client-key=client.pem",
            "--allow-privileged",
            "--delete-collection-workers=8",
            "--profiling=false",
        ],
        SCHEDULER: [*_CLIENT_OF_THE_API, *(_rate(scheduler_qps) if scheduler_qps else [])],
        CONTROLLER_MANAGER: [
            *_CLIENT_OF_THE_API,
            *_rate(500),
            f"--controllers={','.join(_CONTROLLERS)}",
            "--root-ca-file=ca.crt",
            "--flex-volume-plugin-dir=volume-plugins",
            "--pvclaimbinder-sync-period=2s",
        ],
    }
