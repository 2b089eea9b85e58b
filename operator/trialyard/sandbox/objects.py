"""The objects that a sandbox starts with."""

from collections.abc import Mapping

from trialyard.api.base import Json
from trialyard.api.names import GROUP
from trialyard.kube.kinds import Kind

NODE_LABEL = f"{GROUP}/sandbox"
PROCESS, SIMULATED = "process", "simulated"
# The API server puts this taint on every new Node.
NOT_READY = "node.kubernetes.io/not-ready"
PROVISIONER = f"{GROUP}/sandbox"

SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
STORAGE_CLASS: Json = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "sandbox", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": PROVISIONER,
}


def node(name: str, capacity: Mapping[str, object], labels: Mapping[str, str], *, simulated: bool) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {NODE_LABEL: SIMULATED if simulated else PROCESS, **labels}},
        "status": {"capacity": {resource: str(amount) for resource, amount in capacity.items()}},
    }


def time_sliced_gpus(gpus: int, replicas: int) -> tuple[dict[str, int], dict[str, str]]:
    """The capacity and labels that NVIDIA's device plugin and feature discovery would publish."""
    if not gpus:
        return {}, {}
    labels = {
        "nvidia.com/gpu.count": str(gpus),
        "nvidia.com/gpu.replicas": str(replicas),
        "nvidia.com/gpu.sharing-strategy": "time-slicing" if replicas > 1 else "none",
        "nvidia.com/gpu.product": "Sandbox-SHARED" if replicas > 1 else "Sandbox",
    }
    return {"nvidia.com/gpu": gpus * replicas}, labels
