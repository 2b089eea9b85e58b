"""How a job tunes: its search, and the scheduler that stops, pauses or replaces weak trials."""

from typing import Literal

from pydantic import Field

from trialyard.api.fields import MAX_EXACT, FractionalSteps, ObjectName, Point, Trials
from trialyard.api.rules import Checked, Rule


class SearchSpec(Checked):
    algorithm: Literal["auto", "random", "sobol", "grid", "tpe", "cmaes"] = "random"
    """auto chooses what to try and how long to train it, and takes no scheduler. random draws independently,
    sobol spreads its draws evenly, grid tries every point in order, and tpe and cmaes learn from earlier
    trials."""
    seed: int | None = Field(default=None, ge=0, le=MAX_EXACT)
    """The same seed draws the same parameters. By default it comes from the job's UID."""
    start_with: list[Point] = Field(default_factory=list, max_length=1000)
    """Points to try first. A parameter that a point leaves out is drawn. One that is appended later runs
    next, on top of maxTrials, and reopens a finished job."""
    exclude: list[Point] = Field(default_factory=list, max_length=1000)
    """Partial points that are never drawn, such as `{optimizer: sgd, batch: 8}`."""
    learn_from: list[ObjectName] = Field(default_factory=list, max_length=8)
    """Earlier jobs of this namespace, whose trials inform the search and are not run again. It can be
    changed until they have been read."""

    changeable = ("startWith", "learnFrom")
    append_only = ("startWith",)


class AshaSpec(Checked):
    grace_steps: FractionalSteps = 1
    """The first rung: no trial is stopped before this step."""
    reduction_factor: int = Field(default=3, ge=2, le=1000)
    """One trial in this many passes a rung, and each rung is this many times further than the last."""
    promotion: bool = False
    """Pauses every trial at each rung and resumes the best, instead of deciding on arrival. Needs storage."""


class MedianSpec(Checked):
    grace_steps: FractionalSteps = 3
    """No trial is stopped before this step."""
    min_trials: Trials = 5
    """How many trials must have reached a step before one is stopped there."""


class PbtSpec(Checked):
    interval: FractionalSteps = 4
    """The steps between two comparisons of a member with the rest."""
    quantile: float = Field(default=0.25, gt=0, le=0.5)
    """The share of the population at the bottom that is replaced, and at the top that donates."""
    resample_probability: float = Field(default=0.25, ge=0, le=1)
    """The chance that a parameter is drawn again, instead of moved a little."""
    synchronous: bool = False
    """Compares members only once all have reached the interval."""


class SchedulerSpec(Checked):
    asha: AshaSpec | None = None
    """Asynchronous successive halving: only the best at each rung go on. Needs maxSteps."""
    median: MedianSpec | None = None
    """Stops a trial that does worse than the median of the others."""
    pbt: PbtSpec | None = None
    """Population based training: weak members go on from the checkpoints of strong ones, with changed
    parameters. Needs maxSteps and storage."""

    rules = (
        Rule(
            "",
            "takes at most one of asha, median and pbt",
            cel="size(dyn(self)) <= 1",
            holds=lambda scheduler: sum(rule is not None for _, rule in scheduler) <= 1,
        ),
    )
