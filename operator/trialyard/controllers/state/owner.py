"""Whoever asks for room. On its own, this is a TrialGroup applied alone; a TuningJob adds to it."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterator

from trialyard.api.status import Waiting
from trialyard.api.tuningjob import Objective
from trialyard.controllers.budget import LoopBudget
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.state.trial import Outcome, Stage, Trial
from trialyard.kube.statuses import Handle
from trialyard.manifests.layout import Layout
from trialyard.manifests.variables import pod_outlives_trial
from trialyard.manifests.volume_pods import Removal
from trialyard.manifests.workload import Workload
from trialyard.placement.shape import Shape
from trialyard.tuning.schedulers.base import Scheduler

# Few enough that the first pods of a large job start early, and that other jobs' calls do not queue.
_LAUNCHES_AT_ONCE = 8
_BURST = 100


class Housekeeping:
    """Which checkpoint folders may hold something that nobody needs."""

    def __init__(self) -> None:
        # With the last sweep of each, so that the same one is not made twice.
        self.untidy: dict[Trial, Removal | None] = {}
        # By donor: the members that have taken one of its checkpoints.
        self.borrowers: dict[str, set[Trial]] = {}
        self.attempts_since = 0
        self.swept_at = 0.0
        self.failures = 0
        self.task: asyncio.Task[None] | None = None

    @property
    def gave_up(self) -> bool:
        return self.failures >= 3


class Owner:
    objective: Objective | None = None
    max_steps: int | None = None

    def __init__(self, workload: Workload, handle: Handle, created: float, seed: int) -> None:
        self.workload = workload
        self.handle = handle
        self.created = created
        self.seed = seed
        self.layout = Layout.of(workload)
        self.reuses_pods = pod_outlives_trial(workload)
        self.scheduler = Scheduler()
        self.gone = False

        self.trials: dict[int, Trial] = {}
        self.stages: dict[Stage, dict[Trial, None]] = {stage: {} for stage in Stage}
        self.launches = asyncio.Semaphore(_LAUNCHES_AT_ONCE)
        # Running trials whose logs are not read until a burst of starts is over.
        self.unfollowed: set[Trial] = set()
        self.unsettled: set[Trial] = set()
        # Idle pods, the longest idle first: since when, and whose they were.
        self.warm: dict[Pod, tuple[float, Trial | None]] = {}
        self.housekeeping = Housekeeping()
        self.saves_verified = False
        self.budget = LoopBudget()

        self.shape: Shape | None = None
        self.shape_version: int | None = None
        # Why there is no shape, and when to ask again.
        self.refusal: Waiting | None = None
        self.ask_again_at = 0.0
        self.explain_wait: Callable[[], Waiting] | None = None
        self.waiting_since: float | None = None
        self.without_room_since: float | None = created
        self.wait_shown: Waiting | None = None
        self.wait_shown_at = 0.0
        self.announced_at: dict[str, float] = {}
        # Set when every trial is to end this way.
        self.ending: Outcome | None = None
        self.ending_stored = False

        self.room_freed_at: deque[float] = deque(maxlen=1024)
        self.decisions: Counter[str] = Counter()
        self.preemptions = 0
        self.skipped_reports = 0

    def __str__(self) -> str:
        return f"{self.workload.kind} {self.workload.namespace}/{self.workload.name}"

    @property
    def suspended(self) -> bool:
        return False

    @property
    def finished(self) -> bool:
        return self.all_ended

    @property
    def all_ended(self) -> bool:
        return not self.count(Stage.QUEUED, Stage.BACKING_OFF, Stage.STARTING, Stage.RUNNING, Stage.PAUSED)

    @property
    def holding(self) -> int:
        return self.count(Stage.STARTING, Stage.RUNNING)

    @property
    def in_burst(self) -> bool:
        return self.count(Stage.STARTING) > _BURST

    def count(self, *stages: Stage) -> int:
        return sum(len(self.stages[stage]) for stage in stages)

    def among(self, *stages: Stage) -> Iterator[Trial]:
        for stage in stages:
            yield from self.stages[stage]

    def live_trials(self) -> list[Trial]:
        return list(self.among(Stage.QUEUED, Stage.BACKING_OFF, Stage.STARTING, Stage.RUNNING, Stage.PAUSED))

    def waiting(self) -> int:
        """How many trials would start now if there were room."""
        return 0 if self.ending else self.count(Stage.QUEUED)

    def together(self) -> int:
        return 0

    def take_next(self, now: float) -> Trial | None:
        return next(iter(self.stages[Stage.QUEUED]), None)

    def add(self, trial: Trial) -> None:
        self.trials[trial.index] = trial
        self.scheduler.adopt(trial)
        self.refile(trial)

    def refile(self, trial: Trial) -> None:
        """Brings the indexes up to date with a trial that has changed."""
        stage = trial.current_stage()
        if stage is not trial.stage:
            if trial.stage:
                del self.stages[trial.stage][trial]
            trial.stage = stage
            self.stages[stage][trial] = None
            self.scheduler.moved(trial)

    def trial_named(self, name: str) -> Trial | None:
        return next(iter(self.trials.values()), None) if name == self.workload.name else None

    def note_untidy(self, name: str) -> None:
        if self.layout and (trial := self.trial_named(name)):
            self.housekeeping.untidy[trial] = None

    def note_untidy_around(self, trial: Trial) -> None:
        """Its own folder, and those of the donors whose checkpoints it holds."""
        self.note_untidy(trial.name)
        for path in trial.stored_checkpoints | trial.checkpoints_in_use():
            self.note_untidy(Layout.saver_of(path))

    def best_candidates(self) -> list[Trial]:
        """The ended trials whose checkpoint `storage.keep: best` may come to name."""
        return list(self.trials.values())
