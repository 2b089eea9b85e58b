"""A trial: its status, which the operator alone writes, and what is not worth storing."""

import asyncio
import math
from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

from trialyard.api.status import Checkpoint, Member, Step, TrialPhase
from trialyard.controllers.queue import Signal
from trialyard.controllers.state.pod import Pod
from trialyard.kube.statuses import Handle
from trialyard.placement.shape import Shape, Slot
from trialyard.tuning.schedulers.base import TrialView

if TYPE_CHECKING:
    from trialyard.controllers.state.owner import Owner


class Stage(Enum):
    """The phase, with Pending told apart by what the trial waits for."""

    QUEUED = "queued"
    BACKING_OFF = "backing off"
    WITHDRAWN = "withdrawn"
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Report:
    step: Step
    # None where it is not finite, or where a TrialGroup applied alone has no objective.
    value: float | None
    metrics: dict[str, float]
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an attempt ends. Pending means that the trial goes back to wait for room."""

    phase: TrialPhase
    reason: str
    message: str = ""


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
    # Since when each pod has been expected to start, and since when the scheduler has refused it.
    created_at: dict[str, float] = field(default_factory=dict)
    refused_at: dict[str, float] = field(default_factory=dict)
    has_service: bool = False
    needs_labels: bool = False
    trouble_announced: bool = False
    # The last lines of the pod that failed, which need not be the one that is followed.
    failure_tail: str | None = None
    follower: asyncio.Task[None] | None = None
    # Its log waits for a turn to be opened, so silence says nothing.
    log_queued: bool = False
    log_read: bool = False
    metrics_seen: list[str] = field(default_factory=list)
    # When to judge a log report that a later line could still replace.
    settle_at: float | None = None
    step_open: bool = False
    # Reports that came after a stop was decided. They count if the program turns out to have finished.
    overrun: deque[Report] | None = None
    # The pod whose SDK took the trial as rank 0.
    speaker: str | None = None
    # Of an elastic trial's processes, since its pods last changed.
    restarts: int = 0
    # What the SDK said before it exited, as (reason, message).
    sdk_error: tuple[str, str] | None = None


@dataclass(eq=False)
class Trial(TrialView):
    owner: "Owner"
    # None until its TrialGroup exists.
    handle: Handle | None = None
    stage: Stage | None = None
    attempt: Attempt | None = None
    stop_requested: bool = False
    deleted: bool = False
    # Stored ahead of time and then not needed: deleting it frees its number again.
    withdrawn: bool = False
    drawn_at: float = 0.0
    queued_at: float = 0.0
    saved_at: float = 0.0
    backoff_until: float | None = None
    refused_on: frozenset[str] = frozenset()
    rank: tuple[float, int] | None = None

    # Every change counts `version` up. Nothing is acted on until `urgent_version` is stored.
    version: int = 0
    urgent_version: int = 0
    stored_version: int = 0
    store_by: float = math.inf
    stored_at: float = 0.0
    stored_sequence: tuple[int, int, int] = (0, 0, 0)
    stored_checkpoints: frozenset[str] = frozenset()
    stored: Signal = field(default_factory=Signal)
    # Held until the status that lets go of them is stored.
    released: tuple[Pod, ...] = ()
    # Posted as Events once stored, as (reason, message, is a warning).
    news: tuple[tuple[str, str, bool], ...] = ()

    def __str__(self) -> str:
        return f"trial {self.owner.workload.namespace}/{self.name}"

    @property
    def settled(self) -> bool:
        return self.stored_version >= self.urgent_version

    @property
    def needs_group(self) -> bool:
        wanted = self.stage in (Stage.QUEUED, Stage.STARTING, Stage.RUNNING)
        return self.handle is None and wanted and not (self.deleted or self.owner.gone)

    @property
    def has_begun(self) -> bool:
        return self.status.attempt > 0 or self.status.phase.ended

    @property
    def is_stored_ahead(self) -> bool:
        return self.handle is not None and not (self.has_begun or self.deleted)

    @property
    def start_step(self) -> Step:
        return self.status.restored_from.step if self.status.restored_from else 0

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        """The one behind the value that stands for the trial, else its latest."""
        return (self.status.peak and self.status.peak.checkpoint) or self.status.checkpoint

    def ranked_members(self) -> list[Member]:
        """Rank 0 comes first."""
        bundles = self.owner.workload.template.bundles
        ranked = (member for member in self.status.pods if not bundles[member.bundle].service)
        return sorted(ranked, key=lambda member: (member.bundle, member.index))

    def first_rank_to_follow(self) -> Pod | None:
        """The pod whose log holds the trial's reports, once it has one."""
        ranked = self.ranked_members()
        if self.attempt is None or self.status.sdk or not ranked:
            return None
        pod = self.attempt.pods[ranked[0].name]
        return pod if pod.view and pod.view.started else None

    def current_stage(self) -> Stage:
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
        held = (status.checkpoint, status.restored_from, status.peak and status.peak.checkpoint)
        return frozenset() if status.phase.ended else frozenset(each.path for each in held if each)

    def shed_detail(self) -> None:
        """An ended trial is never written again, and a job may have 20,000 of them."""
        status = self.status
        status.history, status.rungs, status.lineage, status.attempts, status.conditions = [], [], [], [], []
        status.metrics, status.message, status.log_tail = {}, None, None
