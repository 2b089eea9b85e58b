"""Reads from a pod what its trial needs to know."""

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.times import epoch
from trialyard.manifests.volume_pods import STORAGE_VOLUME
from trialyard.model.pods import Exit, PodView
from trialyard.placement.charge import charge_of
from trialyard.placement.refusals import true_reason

_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


def view_of(pod: Json) -> PodView:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    annotations = metadata.get("annotations", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    scheduled, disruption = conditions.get("PodScheduled", {}), conditions.get("DisruptionTarget", {})
    containers, inits = status.get("containerStatuses", []), status.get("initContainerStatuses", [])
    trial: Json = next((each for each in containers if each["name"] == names.TRIAL_CONTAINER), {})
    sidecars = {
        each["name"] for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"
    }
    init_exits = (_exit(each) for each in inits if each["name"] not in sidecars)
    exited = next((each for each in init_exits if each and each.code), None) or _exit(trial)
    failed = status.get("phase") == "Failed" and (status.get("reason") or not exited)
    # A nominated pod waits only for the pods that kube-scheduler preempts for it.
    refused = scheduled.get("reason") == "Unschedulable" and not status.get("nominatedNodeName")
    return PodView(
        uid=metadata["uid"],
        owner=metadata["labels"][names.OWNER_LABEL],
        node=spec.get("nodeName"),
        planned_node=annotations.get(names.PLANNED_NODE_ANNOTATION, ""),
        requests=charge_of(pod).requests,
        bound_at=epoch(scheduled.get("lastTransitionTime") or metadata["creationTimestamp"]),
        ended_at=_ended_at(pod) if status.get("phase") in ("Succeeded", "Failed") else None,
        grace=metadata.get("deletionGracePeriodSeconds", spec.get("terminationGracePeriodSeconds", 30)),
        deleting="deletionTimestamp" in metadata,
        disruption=_describe(disruption) if disruption.get("status") == "True" else None,
        failure=(status.get("reason", "Failed"), status.get("message", "")) if failed else None,
        started=bool({"running", "terminated"} & trial.get("state", {}).keys()),
        acknowledged=bool(containers or inits),
        gates=tuple(gate["name"] for gate in spec.get("schedulingGates", ())),
        exit=exited,
        unschedulable=true_reason(scheduled.get("message", "")) if refused else None,
        trouble=_trouble([*inits, *containers]),
        one_container=len(spec["containers"]) == 1,
        # With a second container it might never end, and would hold its room.
        kept_after_exit=len(spec["containers"]) == 1 and annotations.get(names.KEEP_ANNOTATION) == "true",
    )


def _ended_at(pod: Json) -> float:
    status = pod["status"]
    containers = (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ()))
    ends = [each.get("state", {}).get("terminated", {}).get("finishedAt") for each in containers]
    # A container that never ran, or that its node lost track of, has no end of its own.
    changes = [each.get("lastTransitionTime") for each in status.get("conditions", ())]
    times = [pod["metadata"]["creationTimestamp"], *ends, *(() if ends and all(ends) else changes)]
    return max(map(epoch, filter(None, times)))


def _exit(container: Json) -> Exit | None:
    state = container.get("state", {}).get("terminated")
    if state is None:
        return None
    return Exit(
        container["name"], state.get("exitCode", 0), state.get("reason", ""), state.get("message", "")
    )


def _trouble(containers: list[Json]) -> str | None:
    waits = (container.get("state", {}).get("waiting") for container in containers)
    return next(
        (_describe(wait) for wait in waits if wait and wait.get("reason") not in _ORDINARY_WAITS), None
    )


def _describe(cause: Json) -> str:
    text = ": ".join(filter(None, (cause.get("reason"), cause.get("message"))))
    # The kubelet keeps the cause to its own log.
    unwritable = "failed to create subPath directory" in text and STORAGE_VOLUME in text
    return (
        f"the storage volume is read-only or full, so the trial's folder cannot be made ({text})"
        if unwritable
        else text
    )
