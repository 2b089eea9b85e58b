"""The interface of a tuning rule.

A rule keeps indexes for speed, but all that it knows stands in its trials' `rungs`. Those are stored,
so `adopt` rebuilds it after a restart. It changes nothing else in a trial.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from trialyard.api.base import Params
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Checkpoint, Rung, Step, TrialGroupStatus, TrialPhase
from trialyard.api.tuningjob import TuningJobSpec

if TYPE_CHECKING:
    from trialyard.tuning.search.base import Observation, Search

Mode = Literal["max", "min"]


@dataclass(eq=False)
class TrialView:
    """A trial, as a rule sees it."""

    name: str
    index: int
    status: TrialGroupStatus

    def __post_init__(self) -> None:
        self.rungs: list[Rung] = list(self.status.rungs)
        # Whether the report that is being judged breaks a constraint.
        self.broken = False
        # Set if the program has saved with that report and can go on from there: how long the save took.
        self.save_seconds: float | None = None

    @property
    def paused_by_rule(self) -> bool:
        return self.status.phase is TrialPhase.PAUSED and self.status.reason != TrialReason.SUSPENDED


class JobView(Protocol):
    """A job, as a rule that works with its search sees it."""

    spec: TuningJobSpec
    search: "Search"
    # How many trials it may draw in all.
    total: int

    @property
    def steps_left(self) -> float: ...

    def observe(self, trial: TrialView) -> "Observation": ...


class Decision(StrEnum):
    """The values are those of `status.history` and of the metrics."""

    CONTINUE = "continue"
    STOP = "stop"
    PAUSE = "pause"
    RESUME = "promote"
    RESTART = "exploit"


class Restart(NamedTuple):
    """Go on from this checkpoint of that trial, which may be the same one, with these parameters."""

    source: TrialView
    checkpoint: Checkpoint
    params: Params


@dataclass(frozen=True, slots=True)
class Verdict:
    decision: Decision
    reason: str = ""
    message: str = ""
    # With RESTART.
    restart: Restart | None = None
    # With CONTINUE: it first gives its room to another trial of the job, if one waits.
    yields: bool = False


GO_ON = Verdict(Decision.CONTINUE)


def rank_key(value: float | None, mode: Mode) -> float:
    """Lower is better, and what is not finite comes last."""
    if value is None or not math.isfinite(value):
        return math.inf
    return -value if mode == "max" else value


def show(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.6g}"


class Scheduler:
    """On its own this is FIFO: every trial runs to its end."""

    # A decision may pause or replace the trial, so it needs a checkpoint of the step.
    needs_checkpoints = False
    # All trials advance together, so they take turns where they do not all fit.
    takes_turns = False

    @property
    def may_pause(self) -> bool:
        """Whether a program that can resume should save at each decision. Others are never paused."""
        return False

    def slow_work(self) -> Callable[[], None] | None:
        """What is to be done in a thread before the job's next pass, if anything."""
        return None

    def adopt(self, trial: TrialView) -> None:
        """Takes in a new or stored trial, once."""

    def moved(self, trial: TrialView) -> None:
        """The trial's phase has changed."""

    def next_decision(self, trial: TrialView) -> Step | None:
        """The first report at or past this step is to be judged."""
        return None

    def judge(self, trial: TrialView, step: Step, value: float | None, late: bool = False) -> Verdict:
        """Enters the report and decides. It is `late` where the program has trained on meanwhile."""
        return GO_ON

    def promotable(self) -> int:
        """How many paused trials free room would resume, ahead of new ones."""
        return 0

    def promote(self) -> TrialView | None:
        """Picks the next of them, which the caller resumes."""
        return None

    def review(self) -> list[tuple[TrialView, Verdict]]:
        """Decides on paused trials while others run."""
        return []

    def leader(self, paused: Sequence[TrialView]) -> TrialView | None:
        """Which of these gets the last of `maxTotalSteps`, if any. They come with the best value first."""
        return paused[0]

    def settle(self) -> list[tuple[TrialView, Verdict]]:
        """Decides on paused trials, when nothing runs, waits or is left to draw or promote."""
        return []
