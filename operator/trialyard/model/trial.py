"""A trial: its status, how much of that is stored, and what is known of the attempt that it runs."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from trialyard.api.names import FIRST_RERUN
from trialyard.api.status import Checkpoint, Member, Step, TrialPhase
from trialyard.manifests.seeds import trial_seed
from trialyard.model.pods import Pod
from trialyard.model.ranking import result_of
from trialyard.model.usage_meter import Meter
from trialyard.placement.shape import Shape, Slot
from trialyard.tuning.schedulers.base import Scheduler, TrialView

if TYPE_CHECKING:
    from trialyard.model.workload import Workload


class Stage(Enum):
    """The phase, told apart further by what the trial waits for."""

    QUEUED = "Queued"
    BACKING_OFF = "BackingOff"
    # Stored ahead of time and then not needed: deleting it frees its number again.
    WITHDRAWN = "Withdrawn"
    STARTING = "Starting"
    RUNNING = "Running"
    LEAVING = "Leaving"
    PAUSED = "Paused"
    SUCCEEDED = "Succeeded"
    STOPPED = "Stopped"
    FAILED = "Failed"


WAITING = (Stage.QUEUED, Stage.BACKING_OFF)
ACTIVE = (Stage.STARTING, Stage.RUNNING)
HOLDING = (*ACTIVE, Stage.LEAVING)
LIVE = (*WAITING, *HOLDING, Stage.PAUSED)
ENDED = (Stage.SUCCEEDED, Stage.STOPPED, Stage.FAILED)


@dataclass(frozen=True, slots=True)
class Report:
    step: Step
    # None where it is not finite, or where a TrialGroup applied alone has no objective.
    value: float | None
    metrics: dict[str, float]
    checkpoint: Checkpoint | None = None
    # False for a report of other metrics only.
    has_objective: bool = True


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an attempt ends. Pending means that the trial goes back to wait for room."""

    phase: TrialPhase
    reason: str
    message: str = ""
    # It goes on from another checkpoint, so what it trains meanwhile is of no use.
    restart: bool = False


class Notice(NamedTuple):
    """Posted as a Kubernetes Event, once the status that it tells of is stored."""

    reason: str
    message: str
    warning: bool = False


class Stored(NamedTuple):
    """What a written status holds."""

    version: int = 0
    # The attempt, the turn, and the number of the turn's last report.
    position: tuple[int, int, int] = (0, 0, 0)
    checkpoints: frozenset[str] = frozenset()
    at: float = 0.0


@dataclass(eq=False, slots=True)
class Attempt:
    # When it began, or when this operator found it.
    known_since: float
    # When it last gave a sign of life.
    heard_at: float
    shape: Shape | None = None
    pods: dict[str, Pod] = field(default_factory=dict)
    slots: dict[str, Slot] = field(default_factory=dict)
    uncreated: set[str] = field(default_factory=set)
    # The pods that an elastic trial goes on without, and their time to leave.
    dropped: dict[str, int | None] = field(default_factory=dict)
    # Since when each pod has been expected to start, and since when the scheduler has refused it.
    created_at: dict[str, float] = field(default_factory=dict)
    refused_at: dict[str, float] = field(default_factory=dict)
    # The pods that were behind a scheduling gate when last looked at.
    gated: set[str] = field(default_factory=set)
    meter: Meter | None = None
    has_service: bool = False
    needs_labels: bool = False
    trouble_announced: bool = False
    # The last lines of the pod that failed, which need not be the one that is followed.
    failure_tail: str | None = None
    # While its log waits for a turn to be opened, silence says nothing.
    log_open: bool = False
    log_read: bool = False
    why_no_report: str = ""
    # Warnings about its log, by reason, that wait until it is known not to be skipped.
    log_doubts: dict[str, str] = field(default_factory=dict)
    # When to stop waiting for a later line that could replace the latest report.
    close_step_at: float | None = None
    # Reports that came after a stop was decided. They count if the program turns out to have finished.
    overrun: deque[Report] | None = None
    # How many of the SDK's reports came after it. The stored cursor leaves them out, so they are sent again.
    overrun_heard: int = 0
    # What the latest step's reports held before one had the objective.
    early: Report | None = None
    # The pod whose SDK took the trial as rank 0.
    rank_zero: str | None = None
    # Of an elastic trial's processes, since its pods last changed.
    restarts: int = 0
    # What the SDK said before it exited, as (reason, message).
    sdk_error: tuple[str, str] | None = None


@dataclass(eq=False)
class Trial(TrialView):
    workload: "Workload"
    # Of its TrialGroup, once that exists.
    uid: str | None = None
    stage: Stage | None = None
    attempt: Attempt | None = None
    stop_requested: bool = False
    deleted: bool = False
    withdrawn: bool = False
    # Its status is stored without its detail.
    too_large: bool = False
    # Its TrialGroup was restored without its owner reference.
    needs_owner: bool = False
    # It was running when its job was deleted, so it may have saved once more.
    unheard: bool = False
    # Its job's stored status says that it has ended.
    recorded: bool = False
    edit_refused: bool = False
    drawn_at: float = 0.0
    queued_at: float = 0.0
    saved_at: float = 0.0
    backoff_until: float | None = None
    refused_on: frozenset[str] = frozenset()
    rank: tuple[float, ...] | None = None
    # Those of its steps that its job's budget has counted.
    counted_steps: Step = 0

    # Every change counts `version` up. Nothing is acted on until `urgent_version` is stored.
    version: int = 0
    urgent_version: int = 0
    stored: Stored = Stored()  # noqa: RUF009
    # Held until the status that lets go of them is stored.
    released: tuple[Pod, ...] = ()
    notices: tuple[Notice, ...] = ()

    def __str__(self) -> str:
        return f"trial {self.workload.namespace}/{self.name}"

    @property
    def is_rerun(self) -> bool:
        """Whether it is one of `confirm`, which no search draws and no rule or goal stops."""
        return self.index >= FIRST_RERUN

    @property
    def scheduler(self) -> Scheduler:
        return self.workload.rerun_scheduler if self.index >= FIRST_RERUN else self.workload.scheduler

    @property
    def settled(self) -> bool:
        return self.stored.version >= self.urgent_version

    @property
    def unstored(self) -> bool:
        return self.version > self.stored.version

    @property
    def needs_group(self) -> bool:
        wanted = self.stage is Stage.QUEUED or self.stage in HOLDING
        lacks = self.uid is None and wanted and not (self.deleted or self.workload.gone)
        return lacks and self.workload.wants_group(self)

    @property
    def awaits_pods(self) -> bool:
        """Whether it has room, and none of its pods has been created."""
        attempt = self.attempt
        if attempt is None or self.stage is not Stage.STARTING:
            return False
        return not (attempt.created_at or any(pod.view for pod in attempt.pods.values()))

    @property
    def has_begun(self) -> bool:
        return self.status.attempt > 0 or self.status.phase.ended or self.status.retry is not None

    @property
    def seed(self) -> int:
        given = self.workload.given_seed
        return trial_seed(self.workload.seed, self.index) if given is None else given

    @property
    def is_stored_ahead(self) -> bool:
        return self.uid is not None and not (self.has_begun or self.deleted)

    @property
    def start_step(self) -> Step:
        return self.status.restored_from.step if self.status.restored_from else 0

    @property
    def heard(self) -> int:
        """The number of the turn's last SDK report that has arrived."""
        return self.status.cursor.sequence + (self.attempt.overrun_heard if self.attempt else 0)

    @property
    def params_changed(self) -> bool:
        """Whether the checkpoint that it started from was made under other parameters."""
        restored, lineage = self.status.restored_from, self.status.lineage
        return bool(restored and lineage and restored.step <= lineage[-1].step)

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        """The one behind the value that stands for the trial, else its latest."""
        result = result_of(self.status)
        return (result and result.checkpoint) or self.status.checkpoint

    def notify(self, reason: str, message: str, warning: bool = False) -> None:
        self.notices += (Notice(reason, message, warning),)

    def ranked_members(self) -> list[Member]:
        """Rank 0 comes first."""
        bundles = self.workload.template.bundles
        ranked = (member for member in self.status.pods if not bundles[member.bundle].service)
        return sorted(ranked, key=lambda member: (member.bundle, member.index))

    def ranked_pods(self) -> list[Pod]:
        return [self.attempt.pods[member.name] for member in self.ranked_members()] if self.attempt else []

    def pod_to_follow(self) -> Pod | None:
        """The pod whose log holds the trial's reports, once it has one."""
        pod = None if self.status.sdk else next(iter(self.ranked_pods()), None)
        return pod if pod and pod.view and pod.view.started else None

    def current_stage(self) -> Stage:
        if self.status.leaving:
            return Stage.LEAVING
        if self.status.phase is not TrialPhase.PENDING:
            return Stage[self.status.phase.name]
        if self.status.pods:
            return Stage.STARTING
        if self.withdrawn:
            return Stage.WITHDRAWN
        return Stage.QUEUED if self.backoff_until is None else Stage.BACKING_OFF

    def checkpoints_in_use(self) -> frozenset[str]:
        """What it may yet resume from, or be judged by. Once it has ended, storage.keep decides."""
        status = self.status
        earlier = status.earlier_peak and status.earlier_peak.checkpoint
        held = (status.checkpoint, status.restored_from, self.best_checkpoint, earlier)
        return frozenset() if status.phase.ended else frozenset(each.path for each in held if each)
