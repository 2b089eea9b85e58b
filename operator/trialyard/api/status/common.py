"""What the statuses of both kinds hold."""

from typing import Literal

from pydantic import Field

from trialyard.api.base import StatusModel
from trialyard.api.reasons import WaitReason

# Steps may be fractional; a whole one stays an integer, in JSON too.
Step = int | float


class Condition(StatusModel):
    type: str
    """A batch Job's Complete, Failed, Suspended, SuccessCriteriaMet or FailureTarget; else a warning."""
    status: Literal["True", "False"]
    """Whether the condition holds."""
    reason: str
    """The cause, in one word."""
    message: str = ""
    """The cause, in full."""
    last_transition_time: str
    """When the status last changed."""


class NodeGroup(StatusModel):
    count: int
    """How many nodes are alike in this way."""
    examples: list[str] = Field(default_factory=list)
    """The names of a few of them."""
    free: str = ""
    """What each has free of the resources that the trial needs."""
    lacks: str = ""
    """What keeps the trial off them."""


class Waiting(StatusModel):
    reason: WaitReason
    """Why trials wait."""
    message: str
    """The numbers behind the reason, and what would change the answer."""
    nodes: list[NodeGroup] = Field(default_factory=list)
    """The pool's nodes, alike ones folded together into a bounded number of rows."""


class Checkpoint(StatusModel):
    path: str
    """The folder, as the trial's pods see it, or its URL."""
    step: Step
    """The steps done when it was saved."""


class ResourceSeconds(StatusModel):
    cpu_seconds: float = 0
    """The CPUs that pods requested, times how long they held them."""
    gpu_seconds: float = 0
    """The same for GPUs. A slice counts as its part of a device."""


class Usage(ResourceSeconds):
    failed: ResourceSeconds | None = None
    """The part spent in attempts that failed."""
    preempted: ResourceSeconds | None = None
    """The part spent in attempts that were preempted or evicted, whether or not they had saved."""
    preemptions: int | None = None
    """How often the pool took back the room of a trial or of an elastic pod."""
    time: str | None = None
    """When this was counted. While pods run, that is at most ten minutes ago."""
    cpu: float | None = None
    """The CPUs that were held then."""
    gpu: float | None = None
    """The GPUs that were held then."""
