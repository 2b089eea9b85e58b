"""One of Trialyard's own pods, reduced to what its trial needs to know."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.queue import Signal

if TYPE_CHECKING:
    from trialyard.controllers.state.trial import Trial

_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


@dataclass(frozen=True, slots=True)
class Exit:
    container: str
    code: int
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class PodView:
    uid: str
    owner: str
    node: str | None
    grace: int
    deleting: bool
    # Why the cluster is taking the pod away: an eviction, a preemption, a lost node.
    disruption: str | None
    # Why the kubelet ended the pod as a whole, as (reason, message).
    failure: tuple[str, str] | None
    started: bool
    # The `trial` container's, or a failed init container's. A sidecar may never exit, so it is not asked.
    exit: Exit | None
    unschedulable: str | None
    trouble: str | None
    kept_after_exit: bool
    planned_node: str = ""

    @property
    def over(self) -> bool:
        return self.exit is not None or self.failure is not None


@dataclass(eq=False, slots=True)
class Pod:
    namespace: str
    name: str
    # The last that was seen of it; None until the watch shows it.
    view: PodView | None = None
    gone: bool = False
    # Two for a moment, while a warm pod changes hands.
    trials: list["Trial"] = field(default_factory=list)
    # Kept though no trial claims it: it is warm, or it is doing a chore.
    kept: bool = False
    doomed: bool = False
    grace: int | None = None
    delete_sent: bool = False
    # It exited of its own accord, before anyone asked it to.
    exited_first: bool = False
    changed: Signal = field(default_factory=Signal)

    def __str__(self) -> str:
        return f"pod {self.namespace}/{self.name}"

    @property
    def over(self) -> bool:
        return self.gone or (self.view is not None and self.view.over)

    @property
    def going(self) -> bool:
        return self.gone or self.doomed or bool(self.view and (self.view.deleting or self.view.disruption))

    @property
    def usable(self) -> bool:
        return not (self.over or self.going)

    @property
    def exit_code(self) -> int | None:
        return self.view.exit.code if self.view and self.view.exit else None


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
        grace=metadata.get("deletionGracePeriodSeconds", spec.get("terminationGracePeriodSeconds", 30)),
        deleting="deletionTimestamp" in metadata,
        disruption=_words(disruption) if disruption.get("status") == "True" else None,
        failure=(status.get("reason", "Failed"), status.get("message", "")) if failed else None,
        started=bool({"running", "terminated"} & trial.get("state", {}).keys()),
        exit=exited,
        unschedulable=scheduled.get("message", "") if refused else None,
        trouble=_trouble([*inits, *containers]),
        # With a second container it might never end, and would hold its room.
        kept_after_exit=len(spec["containers"]) == 1 and annotations.get(names.KEEP_ANNOTATION) == "true",
    )


def _exit(container: Json) -> Exit | None:
    state = container.get("state", {}).get("terminated")
    if state is None:
        return None
    return Exit(
        container["name"], state.get("exitCode", 0), state.get("reason", ""), state.get("message", "")
    )


def _trouble(containers: list[Json]) -> str | None:
    waits = (container.get("state", {}).get("waiting") for container in containers)
    return next((_words(wait) for wait in waits if wait and wait.get("reason") not in _ORDINARY_WAITS), None)


def _words(cause: Json) -> str:
    return ": ".join(filter(None, (cause.get("reason"), cause.get("message"))))
