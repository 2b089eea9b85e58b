"""A stand-in for Kueue, set up through Kueue's own kinds. It counts CPUs, of one flavor a ClusterQueue.

It reserves and then admits, preempts by priority, shrinks to `minCount`, assigns hosts, holds an evicted
Workload's quota until its admission is cleared, and gates pods whose owner it does not know to be queued.
"""

import contextlib
import threading
import time

from tests.harness import ApiError, wait_for
from tests.harness.webhook import Webhook
from trialyard.api.times import stamp
from trialyard.api.units import parse_quantity

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
HOSTNAME = "kubernetes.io/hostname"
_KINDS = {
    "Workload": "workloads",
    "LocalQueue": "localqueues",
    "ClusterQueue": "clusterqueues",
    "ResourceFlavor": "resourceflavors",
    "WorkloadPriorityClass": "workloadpriorityclasses",
    "AdmissionCheck": "admissionchecks",
    "Topology": "topologies",
}


def holds(workload, kind):
    conditions = workload.get("status", {}).get("conditions", ())
    return any(each["type"] == kind and each["status"] == "True" for each in conditions)


def holds_quota(workload):
    return holds(workload, "QuotaReserved") and not holds(workload, "Finished")


def _crd(kind, plural):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1beta2", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": GROUP,
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced" if kind in ("Workload", "LocalQueue") else "Cluster",
        "versions": [{**version, "schema": schema}],
    }
    header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**header, "metadata": {"name": f"{plural}.{GROUP}"}, "spec": spec}


def _cpu(pod_set):
    containers = pod_set["template"]["spec"]["containers"]
    return sum(parse_quantity(each["resources"]["requests"]["cpu"]) for each in containers)


def _used(workload):
    granted = workload["status"]["admission"]["podSetAssignments"]
    return sum(
        _cpu(asked) * got["count"] for asked, got in zip(workload["spec"]["podSets"], granted, strict=True)
    )


class Kueue:
    def __init__(self, cluster, knows_trialyard=True):
        """`knows_trialyard` is whether its `externalFrameworks` list the two kinds."""
        self._cluster, self._knows_trialyard = cluster, knows_trialyard
        for kind, plural in _KINDS.items():
            cluster.apply(_crd(kind, plural))
        wait_for(self._served)
        self._webhook = Webhook(cluster, ["pods"], allows=self._has_owner, patches=self._gate)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        self._webhook.close()
        self._cluster.delete("MutatingWebhookConfiguration", self._cluster.namespace)
        names = [f"{plural}.{GROUP}" for plural in _KINDS.values()]
        for name in names:
            self._cluster.delete("CustomResourceDefinition", name)
        wait_for(lambda: not any(self._cluster.get("CustomResourceDefinition", name) for name in names))

    def _served(self):
        with contextlib.suppress(ApiError, KeyError):
            return all(self._cluster.list(kind) is not None for kind in _KINDS)

    def _owner(self, request):
        owner = request["object"]["metadata"]["ownerReferences"][0]
        return self._cluster.get(owner["kind"], owner["name"])

    def _has_owner(self, request):
        return not self._knows_trialyard or self._owner(request) is not None

    def _gate(self, request):
        if (
            self._knows_trialyard
            and QUEUE_LABEL in (self._owner(request) or request["object"])["metadata"]["labels"]
        ):
            return []
        if QUEUE_LABEL in request["object"]["metadata"]["labels"] or self._cluster.get(
            "LocalQueue", "default"
        ):
            return [{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": f"{GROUP}/admission"}]}]
        return []

    def _run(self):
        seen = None
        while not self._stop.wait(0.1):
            workloads = self._cluster.list("Workload")
            if workloads != seen:
                # A write that loses to the operator's is made again from the newer version.
                with contextlib.suppress(ApiError):
                    self._cycle([each for each in workloads if not holds(each, "Finished")])
                    seen = workloads

    def _cycle(self, workloads):
        for workload in filter(holds_quota, workloads):
            checks = workload["status"].get("admissionChecks", ())
            if holds(workload, "Evicted"):
                continue
            if not workload["spec"].get("active", True):
                self._write(workload, Evicted=(True, "Deactivated", "The workload is deactivated"))
            elif not holds(workload, "Admitted") and all(each["state"] == "Ready" for each in checks):
                self._write(workload, Admitted=(True, "Admitted", ""))
        pending = [each for each in workloads if not holds_quota(each) and each["spec"].get("active", True)]
        pending.sort(
            key=lambda each: (-each["spec"].get("priority", 0), each["metadata"]["creationTimestamp"])
        )
        holders, queues = list(filter(holds_quota, workloads)), {}
        for workload in pending:
            name = workload["spec"]["queueName"]
            if name not in queues:
                local = self._cluster.get("LocalQueue", name)
                queues[name] = local and self._cluster.get("ClusterQueue", local["spec"]["clusterQueue"])
            if queues[name] is None:
                self._write(
                    workload, QuotaReserved=(False, "Inadmissible", f"LocalQueue {name} doesn't exist")
                )
            elif reserved := self._reserve(workload, queues[name], holders, workload is pending[-1]):
                holders.append(reserved)

    def _reserve(self, workload, queue, holders, is_told):
        flavor = queue["spec"]["resourceGroups"][0]["flavors"][0]
        free = parse_quantity(flavor["resources"][0]["nominalQuota"]) - sum(map(_used, holders))
        granted = []
        for asked in workload["spec"]["podSets"]:
            count = max(asked.get("minCount", asked["count"]), min(asked["count"], int(free // _cpu(asked))))
            free -= count * _cpu(asked)
            granted.append({"name": asked["name"], "count": count, "flavors": {"cpu": flavor["name"]}})
        if free < 0:
            message = f"insufficient unused quota for cpu in flavor {flavor['name']}, {-free} more needed"
            # Kueue tells only one of several Workloads that are alike.
            if is_told:
                self._write(workload, QuotaReserved=(False, "Pending", message))
            priority = workload["spec"].get("priority", 0)
            lower = [each for each in holders if each["spec"].get("priority", 0) < priority]
            if lower and not any(holds(each, "Evicted") for each in holders):
                self._write(lower[0], Evicted=(True, "Preempted", "Preempted to accommodate a workload"))
            return None
        if self._cluster.get("ResourceFlavor", flavor["name"])["spec"].get("topologyName"):
            for asked, got in zip(workload["spec"]["podSets"], granted, strict=True):
                got["topologyAssignment"] = self._fill_hosts(_cpu(asked), got["count"])
        checks = queue["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", ())
        status = {
            "admission": {"clusterQueue": queue["metadata"]["name"], "podSetAssignments": granted},
            "admissionChecks": [{"name": each["name"], "state": "Pending", "message": ""} for each in checks],
        }
        return self._write(
            workload, status, QuotaReserved=(True, "QuotaReserved", ""), Evicted=(False, "QuotaReserved", "")
        )

    def _fill_hosts(self, cpu, count):
        counts = {}
        for node in self._cluster.list("Node"):
            fits = int(parse_quantity(node["status"]["allocatable"]["cpu"]) // cpu)
            if here := min(fits, count - sum(counts.values())):
                counts[node["metadata"]["name"].removeprefix("node-")] = here
        part = {
            "domainCount": len(counts),
            "valuesPerLevel": [{"individual": {"prefix": "node-", "roots": list(counts)}}],
            "podCounts": {"individual": list(counts.values())},
        }
        return {"levels": [HOSTNAME], "slices": [part]}

    def _write(self, workload, status=None, **changes):
        before = {each["type"]: each for each in workload.get("status", {}).get("conditions", ())}
        after = dict(before)
        for kind, (value, reason, message) in changes.items():
            new = {"type": kind, "status": str(value), "reason": reason, "message": message}
            if not new.items() <= before.get(kind, {}).items():
                after[kind] = {**new, "lastTransitionTime": stamp(time.time())}
        if after == before:
            return None
        metadata = workload["metadata"]
        patch = {
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": {**(status or {}), "conditions": list(after.values())},
        }
        return self._cluster.patch("Workload", metadata["name"], patch, subresource="status")
