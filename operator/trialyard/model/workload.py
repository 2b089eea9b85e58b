"""A job or a lone TrialGroup: what asks for room. On its own this is the lone one; `Job` adds to it."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from trialyard.api.objective import Objective
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Checkpoint, TrialGroupStatus, TrialPhase, Waiting
from trialyard.manifests.definition import Definition
from trialyard.manifests.layout import Layout
from trialyard.manifests.variables import pod_outlives_trial
from trialyard.model.changes import Changes
from trialyard.model.kueue_line import KueueLine
from trialyard.model.pods import Pod, Pods
from trialyard.model.trial import HOLDING, LIVE, Notice, Outcome, Stage, Trial
from trialyard.model.variants import Variant
from trialyard.placement.shape import Shape
from trialyard.tuning.schedulers.base import Scheduler


class WarmPod(NamedTuple):
    since: float
    last_trial: Trial | None = None
    # That trial gets this pod back if it waits for room by then.
    paused: bool = False


class Write(Enum):
    """What the API server may refuse a workload. A pod's refusal is also why there is no shape."""

    POD = auto()
    GROUP = auto()
    TRIAL_STATUS = auto()
    JOB_STATUS = auto()


STATUSES = (Write.TRIAL_STATUS, Write.JOB_STATUS)
# Few enough that the first pods of a large job start early, and that other jobs' calls do not queue.
LAUNCHES_AT_ONCE = 8


@dataclass(slots=True)
class Refusal:
    wait: Waiting
    since: float
    retry_at: float
    count: int = 0
    # Who may try again now.
    tries: "Trial | Workload | None" = None


class Workload:
    objective: Objective | None = None
    max_steps: int | None = None

    def __init__(self, definition: Definition, pods: Pods, created: float, seed: int) -> None:
        self.definition = definition
        self.namespace, self.uid, self.template = definition.namespace, definition.uid, definition.template
        # The template's, within its pool's bounds.
        self.timeout, self.report_timeout = self.template.timeout, self.template.report_timeout
        self.pods = pods
        self.created = created
        self.seed = seed
        # Tells a restored copy of it from one that was edited.
        self.fingerprint = ""
        # How a lone TrialGroup had ended, where it was restored without its status.
        self.restored_result: TrialGroupStatus | None = None
        # Of a job that repeats another's trial: its seed, and what its first trial starts from.
        self.given_seed: int | None = None
        self.first_checkpoint: Checkpoint | None = None
        # The checkpoints that such jobs start from, which must stay.
        self.lent: Collection[str] = ()
        self.layout = Layout.of(definition)
        self.reuses_pods = pod_outlives_trial(definition)
        self.scheduler, self.rerun_scheduler = Scheduler(), Scheduler()
        # Whether all that is stored of it has been taken in.
        self.loaded = False
        self.gone = False
        # What its spec counts towards its namespace's limit.
        self.memory = 0
        # Its job was deleted with `--cascade=orphan`: running trials go on to their end, and that is all.
        self.orphaned = False
        self.changes = Changes()
        self.notices: list[Notice] = []

        self.trials: dict[int, Trial] = {}
        self.stages: dict[Stage, dict[Trial, None]] = {stage: {} for stage in Stage}
        # The trials with a change that must be stored before anyone acts on it.
        self.unsettled: set[Trial] = set()
        # The longest idle first.
        self.warm: dict[Pod, WarmPod] = {}
        # Whether a trial has started since the job began or was resumed.
        self.has_begun = False
        # Set once it is stored that every trial is to end this way.
        self.trials_end: Outcome | None = None

        # The trials whose folders may hold a checkpoint that nobody needs.
        self.untidy: set[Trial] = set()
        # By the trial that saved it: the others that have started from a checkpoint.
        self.borrowers: dict[str, set[Trial]] = {}
        self.attempts_ended = 0
        self.volume_full = False
        self.saves_verified = False

        self.shape: Shape | None = None
        self.shape_version: int | None = None
        # The live trials that differ from the template, and for each variant its shape or why it has none.
        self.varied: dict[Trial, Variant] = {}
        self.shapes: dict[Variant, Shape | Waiting] = {}
        # The keys of those shapes for which even the empty pool is too small.
        self.never_fit: set[str] = set()
        self.kueue = KueueLine()
        self.refusals: dict[Write, Refusal] = {}
        self.retry_pause = self.tried_again_at = 0.0
        # Its statuses have been refused for so long that the pods which wait for one are deleted without it.
        self.gives_up_idle_pods = False
        # Its objects take seconds to be admitted, so it books room only for those that it is creating.
        self.slow_admission = False
        self.explain_wait: Callable[[], Waiting] | None = None
        self.waiting_since: float | None = None
        self.without_room_since: float | None = created
        self.wait_shown: Waiting | None = None
        self.wait_shown_at = 0.0
        # How many trials waited and held room then.
        self.wait_shown_for = (0, 0)
        self.announced_at: dict[str, float] = {}

        self.room_freed_at: deque[float] = deque(maxlen=1024)
        self.decisions: Counter[str] = Counter()
        self.slowest_first_report: float | None = None
        self.preemptions = 0
        self.skipped_reports = 0

    def __str__(self) -> str:
        return f"{self.definition.kind} {self.namespace}/{self.definition.name}"

    @property
    def suspended(self) -> bool:
        return False

    @property
    def finished(self) -> bool:
        return not self.count(*LIVE)

    @property
    def holding(self) -> int:
        return self.count(*HOLDING)

    @property
    def refusal(self) -> Waiting | None:
        return next((each.wait for each in self.refusals.values()), None)

    @property
    def is_unwritable(self) -> bool:
        return any(write in self.refusals for write in STATUSES)

    def may_try(self, write: Write, who: "Trial | Workload") -> bool:
        return write not in self.refusals or self.refusals[write].tries is who

    def wants_group(self, trial: Trial) -> bool:
        """A waiting trial gets its TrialGroup only if nothing is held up, or to see whether it still is."""
        if refusal := self.refusals.get(Write.GROUP):
            return refusal.tries is trial
        return trial.stage is not Stage.QUEUED or not (self.refusals or self.slow_admission)

    def count(self, *stages: Stage) -> int:
        return sum(len(self.stages[stage]) for stage in stages)

    def among(self, *stages: Stage) -> Iterator[Trial]:
        for stage in stages:
            yield from self.stages[stage]

    def leaving_in(self, phase: TrialPhase) -> list[Trial]:
        """Users see a leaving trial in the phase that it had."""
        return [trial for trial in self.stages[Stage.LEAVING] if trial.status.phase is phase]

    def waiting(self) -> int:
        """How many trials would start now if there were room."""
        return 0 if self.trials_end else self.count(Stage.QUEUED)

    def startable(self) -> int:
        """Those of them that can be given room. Warm pods need nothing of an API that is failing."""
        most = 0 if self.is_unwritable else self.waiting()
        if pod := self.refusals.get(Write.POD):
            most = min(most, len(self.warm) if pod.wait.reason is WaitReason.UNAVAILABLE else 0)
        if Write.GROUP in self.refusals:
            stored = sum(trial.uid is not None for trial in self.stages[Stage.QUEUED])
            most = min(most, stored + self.promotable)
        if self.slow_admission and not self.together():
            launching = sum(trial.awaits_pods for trial in self.stages[Stage.STARTING])
            most = min(most, max(LAUNCHES_AT_ONCE - launching, 0) + len(self.warm))
        return most

    def together(self) -> int:
        return 0

    def shape_for(self, trial: Trial) -> Shape | None:
        admitted = self.kueue.admitted.get(trial)
        return admitted.shape if admitted else self.asked_shape(trial)

    def asked_shape(self, trial: Trial) -> Shape | None:
        """Before Kueue narrows it."""
        found = self.shapes.get(self.varied[trial]) if trial in self.varied else self.shape
        return found if isinstance(found, Shape) else None

    def has_shape(self, trial: Trial, shape: Shape | None) -> bool:
        """None stands for the template's."""
        own, wanted = self.shape_for(trial), shape or self.shape
        return own.key == wanted.key if own and wanted else trial not in self.varied

    def startable_by_shape(self) -> list[tuple[Shape, int]]:
        """Every shape in use. Varied trials are older work, so they come first if they can ever fit."""
        assert self.shape
        if self.definition.queue:
            return self.kueue.startable_by_shape(self.shape, self.startable(), self.together())
        if not self.varied:
            return [(self.shape, self.startable())]
        shapes, queued, plain = {}, Counter[str](), self.candidates
        for trial in self.varied:
            shape = self.shape_for(trial)
            if not self.has_shape(trial, None):
                plain -= trial.stage is Stage.QUEUED
                if shape:
                    shapes[shape.key] = shape
                    queued[shape.key] += trial.stage is Stage.QUEUED
        counts, left = [], self.startable()
        for key, shape in shapes.items():
            counts.append((shape, min(left, queued[key])))
            left -= 0 if key in self.never_fit else counts[-1][1]
        return [*counts, (self.shape, min(left, plain))]

    @property
    def promotable(self) -> int:
        """How many paused trials free room would resume."""
        return 0

    @property
    def candidates(self) -> int:
        return self.count(Stage.QUEUED)

    def take_next(self, now: float, shape: Shape | None = None) -> Trial | None:
        refused = Write.GROUP in self.refusals
        ready = (trial for trial in self.stages[Stage.QUEUED] if trial.uid or not refused)
        return next(
            (each for each in ready if each not in self.kueue.waits and self.has_shape(each, shape)), None
        )

    def add(self, trial: Trial) -> None:
        self.trials[trial.index] = trial
        trial.scheduler.adopt(trial)
        self.reindex(trial)

    def reindex(self, trial: Trial) -> None:
        """Brings the indexes up to date with a trial that has changed."""
        stage = trial.current_stage()
        if stage is not trial.stage:
            if trial.stage:
                del self.stages[trial.stage][trial]
            trial.stage = stage
            self.stages[stage][trial] = None
            trial.scheduler.moved(trial)
            self.kueue.moved(trial)
            self.changes.moved.append(trial)
        variant = None if trial.status.phase.ended else Variant.of(trial.status)
        if variant != self.varied.get(trial):
            self.changes.check_workload = self.changes.plan = True
            if variant:
                self.varied[trial] = variant
            else:
                del self.varied[trial]

    def trial_named(self, name: str) -> Trial | None:
        return next(iter(self.trials.values()), None) if name == self.definition.name else None

    def note_borrowed(self, trial: Trial) -> None:
        for checkpoint in (trial.status.checkpoint, trial.status.restored_from, trial.best_checkpoint):
            if checkpoint and (saver := Layout.saver_of(checkpoint.path)) != trial.name:
                self.borrowers.setdefault(saver, set()).add(trial)

    @property
    def is_tidy(self) -> bool:
        """Whether none of its checkpoints is to be removed any more."""
        return self.orphaned

    def note_untidy(self, trial: Trial) -> None:
        """Its own folder, and those of the trials whose checkpoints it holds."""
        if self.layout and not self.is_tidy:
            savers = map(Layout.saver_of, trial.stored.checkpoints | trial.checkpoints_in_use())
            self.untidy.update([trial], filter(None, map(self.trial_named, savers)))

    def best_candidates(self) -> list[Trial]:
        """The ended trials whose checkpoint `storage.keep: best` may come to name."""
        return list(self.trials.values())
