"""A trial's Workload for Kueue, and what Kueue's answer adds to the trial's pods."""

import json
from collections.abc import Sequence

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.manifests.constraints import section, set_resources
from trialyard.manifests.definition import Definition, owner_reference
from trialyard.manifests.devices import add_claims
from trialyard.manifests.pods import sample_pod
from trialyard.placement.assigned import Assignment, Size
from trialyard.placement.shape import Shape

API_VERSION = f"{names.KUEUE}/v1beta2"
# On a Workload: a hash of what it was made from, and the cut and the GPU requests that were chosen.
SIZE_ANNOTATION = f"{names.GROUP}/size"
ADMISSION_GATE = f"{names.KUEUE}/admission"

_UNCONSTRAINED = f"{names.KUEUE}/podset-unconstrained-topology"
_TOPOLOGY_REQUESTS = {
    f"{names.KUEUE}/podset-required-topology": "required",
    f"{names.KUEUE}/podset-preferred-topology": "preferred",
}


def workload_name(definition: Definition, trial: str) -> str:
    return f"trialgroup-{trial if definition.job_name else definition.stem}"


def request_hash(definition: Definition, shape: Shape) -> str:
    """Changes when a waiting Workload no longer asks for what its trial needs."""
    needs = [[(n.count, n.most, n.requests, str(n.gpu), n.gpu_memory) for n in cut] for cut in shape.cuts]
    return names.short_hash(json.dumps([definition.queue, definition.queue_priority, needs]), 12)


def sized_pod(definition: Definition, size: Size, bundle: int) -> Json:
    """For a dry run, since Kueue must count what admission adds too."""
    pod, need, grant = sample_pod(definition, bundle), size.cut[bundle], size.grants[bundle]
    gpus = [(grant.offer.resource, str(grant.units))] if grant else []
    if grant and grant.offer.method == "hami" and need.cards:
        gpus += [(resource, str(amount)) for resource, amount in need.cards.limits().items()]
    set_resources(pod, [*need.quantities, *gpus])
    add_claims(pod["spec"], definition.uid, need.devices)
    if grant and grant.offer.selector:
        section(pod, "spec", "nodeSelector").update(grant.offer.selector)
    return pod


def is_gated_again(pod: Json) -> bool:
    return any(gate["name"] == ADMISSION_GATE for gate in pod["spec"].get("schedulingGates") or ())


def kueue_workload(
    definition: Definition,
    trial: tuple[str, str],
    shape: Shape,
    size: Size,
    pods: Sequence[Json],
    priority: int | None,
) -> Json:
    """`trial` is its name and UID, and `priority` the value of its WorkloadPriorityClass."""
    pod_sets = [_pod_set(need.name, need.count, pod) for need, pod in zip(size.cut, pods, strict=True)]
    # Kueue may shrink only one pod set to fit its quota, so further elastic bundles stay at their least.
    for need, pod_set in zip(size.cut, pod_sets, strict=True):
        if need.most > need.count:
            pod_set.update(count=need.most, minCount=need.count)
            break
    spec: Json = {"queueName": definition.queue, "podSets": pod_sets}
    if priority is not None:
        kind = {"group": names.KUEUE, "kind": "WorkloadPriorityClass"}
        spec.update(priority=priority, priorityClassRef={**kind, "name": definition.queue_priority})
    elif name := pods[0]["spec"].get("priorityClassName"):
        kind = {"group": "scheduling.k8s.io", "kind": "PriorityClass"}
        spec.update(priority=pods[0]["spec"].get("priority", 0), priorityClassRef={**kind, "name": name})
    gpus = [grant and (grant.offer.resource, grant.units) for grant in size.grants]
    chosen = {"of": request_hash(definition, shape), "cut": shape.cuts.index(size.cut), "gpus": gpus}
    labels = {
        names.OWNER_LABEL: definition.uid,
        names.TRIAL_LABEL: trial[0],
        names.JOB_LABEL: definition.job_name,
    }
    metadata = {
        "name": workload_name(definition, trial[0]),
        "labels": {key: value for key, value in labels.items() if value},
        "annotations": {SIZE_ANNOTATION: json.dumps(chosen)},
        "ownerReferences": [owner_reference("TrialGroup", *trial)],
    }
    return {"apiVersion": API_VERSION, "kind": "Workload", "metadata": metadata, "spec": spec}


def _pod_set(name: str, count: int, pod: Json) -> Json:
    """The program is left out: Kueue keeps every Workload in memory, and others may read them."""
    given, spec = pod["metadata"].get("annotations") or {}, dict(pod["spec"])
    for field in spec.keys() & {"containers", "initContainers"}:
        spec[field] = [
            {key: value for key, value in each.items() if key not in ("command", "args", "env")}
            for each in spec[field] or ()
        ]
    annotations = {key: value for key, value in given.items() if key.startswith(f"{names.KUEUE}/")}
    topology: Json = {field: given[key] for key, field in _TOPOLOGY_REQUESTS.items() if key in given}
    if given.get(_UNCONSTRAINED) == "true":
        topology["unconstrained"] = True
    template = {"metadata": {"annotations": annotations}, "spec": spec}
    pod_set = {"name": name, "count": count, "template": template}
    return pod_set | {"topologyRequest": topology} if topology else pod_set


def add_assignment(pod: Json, assignment: Assignment) -> None:
    spec, metadata = pod["spec"], pod["metadata"]
    for addition in assignment.additions:
        if selector := addition.get("nodeSelector"):
            section(spec, "nodeSelector").update(selector)
        if tolerations := addition.get("tolerations"):
            spec["tolerations"] = [*(spec.get("tolerations") or ()), *tolerations]
        for field in ("labels", "annotations"):
            metadata[field] = (addition.get(field) or {}) | metadata[field]
    if assignment.domains and not metadata["annotations"].keys() & _TOPOLOGY_REQUESTS:
        # Else Kueue takes it for a stranger's pod, and counts its room on the node twice.
        metadata["annotations"][_UNCONSTRAINED] = "true"
