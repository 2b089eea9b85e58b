"""A pod's status, from the states of its containers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.sandbox.ports import LOOPBACK

TERMINAL_PHASES = ("Succeeded", "Failed")
# A condition's reason and message.
_WhyNot = tuple[str | None, str | None]


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass(frozen=True)
class Failure:
    """Why the kubelet itself failed a pod."""

    reason: str
    message: str


@dataclass(frozen=True)
class Waiting:
    reason: str
    message: str | None = None

    def to_json(self) -> Json:
        return {"waiting": {"reason": self.reason, "message": self.message}}


@dataclass(frozen=True)
class Running:
    started_at: str

    def to_json(self) -> Json:
        return {"running": {"startedAt": self.started_at}}


@dataclass(frozen=True)
class Terminated:
    exit_code: int
    reason: str
    started_at: str | None = None
    finished_at: str | None = None
    message: str | None = None

    def to_json(self) -> Json:
        times = {"startedAt": self.started_at, "finishedAt": self.finished_at}
        return {
            "terminated": {"exitCode": self.exit_code, "reason": self.reason, "message": self.message} | times
        }


NEVER_FOUND = Terminated(
    137, "ContainerStatusUnknown", message="The container could not be located when the pod was terminated"
)


@dataclass
class ContainerStatus:
    spec: Json
    is_init: bool
    state: Waiting | Running | Terminated
    last_state: Terminated | None = None
    restarts: int = 0
    id: str | None = None

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def runs_to_completion(self) -> bool:
        return self.is_init and self.spec.get("restartPolicy") != "Always"

    @property
    def succeeded(self) -> bool:
        return isinstance(self.state, Terminated) and self.state.exit_code == 0

    @property
    def ready(self) -> bool:
        return self.succeeded if self.runs_to_completion else isinstance(self.state, Running)

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": "",
            "containerID": self.id,
            "state": self.state.to_json(),
            "lastState": self.last_state.to_json() if self.last_state else {},
            "restartCount": self.restarts,
            "ready": self.ready,
            "started": isinstance(self.state, Running),
        }


def phase_of(containers: Sequence[ContainerStatus], *, ended: bool, failure: Failure | None) -> str:
    main = [container for container in containers if not container.is_init]
    if ended:
        return "Succeeded" if failure is None and all(container.succeeded for container in main) else "Failed"
    unstarted = any(isinstance(each.state, Waiting) and each.last_state is None for each in main)
    return "Pending" if unstarted else "Running"


def pod_status(
    containers: Sequence[ContainerStatus],
    phase: str,
    *,
    address: str,
    start_time: str,
    mounted: bool,
    initialized: bool,
    earlier: Json,
) -> Json:
    """A strategic merge patch: conditions that others own, such as DisruptionTarget, stay as they are."""
    unready = " ".join(each.name for each in containers if not each.runs_to_completion and not each.ready)
    incomplete = " ".join(each.name for each in containers if each.is_init and not each.ready)
    not_ready: _WhyNot = ("ContainersNotReady", f"containers with unready status: [{unready}]")
    if phase in TERMINAL_PHASES:
        not_ready = ("PodCompleted" if phase == "Succeeded" else "PodFailed", None)
    since = {
        (each["type"], each["status"]): each.get("lastTransitionTime")
        for each in earlier.get("conditions", [])
    }

    def condition(kind: str, holds: bool, why_not: _WhyNot = (None, None)) -> Json:
        reason, message = (None, None) if holds else why_not
        changed = since.get((kind, str(holds))) or timestamp()
        return {
            "type": kind,
            "status": str(holds),
            "reason": reason,
            "message": message,
            "lastTransitionTime": changed,
        }

    not_initialized = ("ContainersNotInitialized", f"containers with incomplete status: [{incomplete}]")
    status = {
        "phase": phase,
        "startTime": start_time,
        "hostIP": LOOPBACK,
        "conditions": [
            condition("PodReadyToStartContainers", mounted and phase not in TERMINAL_PHASES),
            condition("Initialized", initialized or not incomplete, not_initialized),
            condition("Ready", not unready, not_ready),
            condition("ContainersReady", not unready, not_ready),
            condition("PodScheduled", True),
        ],
        "initContainerStatuses": [each.to_json() for each in containers if each.is_init],
        "containerStatuses": [each.to_json() for each in containers if not each.is_init],
    }
    return {**status, "podIP": address, "podIPs": [{"ip": address}]} if mounted else status
