"""TrialGroups on a real control plane, and ways to look at them."""

from tests.harness import wait_for

IDLE = {"image": "test"}


def manifest(name, bundles, **spec):
    body = {"metadata": {"name": name}, "spec": {**IDLE, "bundles": bundles, **spec}}
    return {"apiVersion": "trialyard.dev/v1", "kind": "TrialGroup", **body}


def add_pod(cluster, node, cpu, labels=None, **spec):
    """Somebody else's pod."""
    container = {"name": "main", **IDLE, "resources": {"requests": {"cpu": str(cpu)}}}
    metadata = {"generateName": "other-", "labels": labels}
    spec |= {"nodeName": node, "containers": [container]}
    return cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})["metadata"][
        "name"
    ]


class Group:
    def __init__(self, cluster, name, *bundles, **spec):
        self.cluster, self.name = cluster, name
        cluster.apply(manifest(name, list(bundles), **spec))

    @property
    def status(self):
        return self.cluster.get("TrialGroup", self.name).get("status", {})

    def pods(self):
        return self.cluster.list("Pod", {"trialyard.dev/trial": self.name})

    def until(self, **fields):
        try:
            return wait_for(lambda: fields.items() <= (status := self.status).items() and status)
        except AssertionError as error:
            raise AssertionError(f"{self.name} is at {self.status}, not {fields}") from error

    def nodes(self):
        """Where kube-scheduler bound its pods, once they all run."""
        self.until(phase="Running")
        return sorted(pod["spec"]["nodeName"] for pod in self.pods())

    def waits(self, reason):
        message = self.until(phase="Pending", reason=reason)["message"]
        assert not self.pods()
        return message

    def delete(self):
        self.cluster.delete("TrialGroup", self.name)
        wait_for(lambda: not self.pods())
