"""Whose pods are being built: a TuningJob, or a TrialGroup applied alone."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from trialyard.api.base import Json, Params
from trialyard.api.names import API_VERSION, SOURCE_CONTAINER, TRIAL_CONTAINER, stem
from trialyard.api.objective import Objective
from trialyard.api.trialgroup import TrialTemplate
from trialyard.api.tuningjob import PlacementSpec

UNPACK, PREPARE = "trialyard-unpack", "trialyard-prepare"
# An init container of one of these names in podTemplate only amends ours.
AMENDABLE = (UNPACK, PREPARE, SOURCE_CONTAINER)
# With these an init container needs no further image, and its files are those of the program's user.
LIKE_TRIAL = ("image", "imagePullPolicy", "securityContext")


@dataclass(frozen=True, slots=True)
class Access:
    """What pods need to know of this installation."""

    report_url: str = "http://127.0.0.1:8080"
    ca_certificate: str | None = None
    helper_image: str = "busybox:1.37"
    sidecar_image: str = "trialyard"


@dataclass(frozen=True)
class Definition:
    kind: Literal["TuningJob", "TrialGroup"]
    namespace: str
    name: str
    uid: str
    # What names, seeds and its folder on the volume come from. Unlike the UID, it outlasts a restore.
    id: str
    template: TrialTemplate
    placement: PlacementSpec | None = None
    # A value for every parameter, for pods that are only tried out.
    sample_params: Params = field(default_factory=dict)
    access: Access = Access()
    # From its labels: Kueue's LocalQueue and WorkloadPriorityClass.
    queue: str = ""
    queue_priority: str = ""
    objective: Objective | None = None

    @property
    def has_source(self) -> bool:
        return bool(self.objective and self.objective.source)

    @cached_property
    def stem(self) -> str:
        return stem(self.name, self.id)

    @property
    def job_name(self) -> str:
        return self.name if self.kind == "TuningJob" else ""

    @property
    def was_restored(self) -> bool:
        return self.id != self.uid

    def reference(self) -> Json:
        return owner_reference(self.kind, self.name, self.uid)


def trial_container(template: TrialTemplate) -> Json:
    """What podTemplate says of it."""
    match template.pod_template:
        case {"spec": {"containers": [*containers]}}:
            named = (each for each in containers if isinstance(each, dict))
            return next((each for each in named if each.get("name") == TRIAL_CONTAINER), {})
    return {}


def owner_reference(kind: str, name: str, uid: str) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "name": name, "uid": uid, "controller": True}
