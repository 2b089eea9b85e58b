"""A TuningJob: parameters, an objective, a scheduler and a trial template."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trialyard.api.base import Json, Model, Params
from trialyard.api.fields import (
    MAX_PARAMETERS,
    MAX_START_VALUES,
    MAX_TRIALS,
    Duration,
    LabelKey,
    Steps,
    Trials,
)
from trialyard.api.objective import ConfirmSpec, Objective
from trialyard.api.parameters import SPACE_RULES, Parameter
from trialyard.api.rules import Checked, PythonOnly, Rule, Violation, above_zero
from trialyard.api.status import TuningJobStatus
from trialyard.api.steering import RerunSpec, Retry
from trialyard.api.suggestions import did_you_mean
from trialyard.api.trialgroup import HOSTNAME_LABEL, Strategy, TrialTemplate, spelled
from trialyard.api.tuning import SchedulerSpec, SearchSpec


class PlacementSpec(Checked):
    strategy: Annotated[Strategy, spelled(Strategy.SPREAD, Strategy.PACK, Strategy.STRICT_SPREAD)] | None = (
        None
    )
    """Spread evens trials out over the domains, Pack fills one after another, and StrictSpread allows one
    trial in each. By default a trial with GPUs takes the tightest fit, and others spread over the nodes
    that have no GPUs."""
    topology_key: LabelKey = HOSTNAME_LABEL
    """The node label whose values are the domains."""
    together: bool = False
    """Starts nothing until `parallelism` trials, or else all, fit at once."""


class WarmPods(Checked):
    idle_timeout: Duration = "30s"
    """How long a pod waits for the job's next trial. It yields at once to any waiting trial."""
    reserve: int = Field(default=0, ge=0, le=MAX_TRIALS)
    """How many pods outlast the timeout."""


def _bad_points(spec: "TuningJobSpec") -> Iterator[Violation]:
    for field, points in (("startWith", spec.search.start_with), ("exclude", spec.search.exclude)):
        for index, point in enumerate(points):
            for name, problem in spec.point_problems(point):
                yield ("search", field, index, name), problem


class TuningJobSpec(Checked):
    objective: Objective
    """What to optimise, and how to find it in a trial's log."""
    parameters: list[Parameter] = Field(min_length=1, max_length=MAX_PARAMETERS)
    """The space to search."""
    search: SearchSpec = Field(default_factory=SearchSpec)
    """How parameters are drawn."""
    scheduler: SchedulerSpec = Field(default_factory=SchedulerSpec)
    """The rule that stops, pauses or replaces weak trials. Without one, every trial runs to its end."""
    max_trials: Trials | None = None
    """How many trials to run; under PBT, the population. Required except with grid search,
    maxTotalSteps, or auto and a timeout. Raising it reopens a finished job."""
    max_steps: Steps | None = None
    """The steps of a full trial. One that reports a later step is stopped."""
    max_total_steps: Steps | None = None
    """A budget of steps for all of the search's trials together. Part of it is kept to carry the leader to
    maxSteps. Raising it reopens a finished job."""
    confirm: ConfirmSpec | None = None
    """Runs the best points again at the end, under new seeds, and the best mean wins. These trials come on
    top of maxTrials and maxTotalSteps."""
    parallelism: Trials | None = None
    """The most trials to run at once. By default 4 with auto and cmaes, else as many as fit. Required with
    tpe."""
    placement: PlacementSpec = Field(default_factory=PlacementSpec)
    """How the job's trials lie among each other."""
    warm_pods: WarmPods = Field(default_factory=WarmPods)
    """How the pods of finished SDK trials are kept for the next ones."""
    max_failed_trials: int | None = Field(default=None, ge=0, le=MAX_TRIALS)
    """More failed trials than this fail the job. Without it, the job fails if its first five trials to end
    all failed."""
    timeout: Duration | None = None
    """A budget of time, such as `12h`, from the job's start or its last resuming or reopening. Running
    trials are then stopped, and the job succeeds if it has a best trial. Raising it reopens the job."""
    ttl_after_finished: Duration | None = None
    """Deletes the job this long after it has ended."""
    suspend: bool = False
    """While true, trials save, give up their pods and wait."""
    # A factory writes no default into the CRD. See "Changing the API" in CONTRIBUTING.md.
    stop: bool = Field(default_factory=bool)
    """Ends the job now, with the best that it has: trials save and stop. Unsetting it reopens the job."""
    retry: list[Retry] = Field(default_factory=list, max_length=1000)
    """Append an entry, such as `{}`, to run failed trials again. That reopens a finished job."""
    rerun: RerunSpec | None = None
    """Makes it the repetition of another job's trial. `trialyard rerun` sets this."""
    trial_template: TrialTemplate
    """What each trial runs: a TrialGroup's spec without params and stop."""

    changeable = (
        "maxTrials",
        "maxTotalSteps",
        "search.learnFrom",
        "parallelism",
        "maxFailedTrials",
        "timeout",
        "ttlAfterFinished",
        "suspend",
        "stop",
        "retry",
        "search.startWith",
        *(f"trialTemplate.{field}" for field in TrialTemplate.changeable),
    )
    append_only = ("retry",)
    rules_if_new = (
        Rule(
            "search.startWith",
            f"its points times the job's parameters must be at most {MAX_START_VALUES:,}",
            cel="!has(dyn(self.search).startWith)"
            f" || size(dyn(self.search).startWith) * size(self.parameters) <= {MAX_START_VALUES}",
            holds=lambda spec: len(spec.search.start_with) * len(spec.parameters) <= MAX_START_VALUES,
        ),
    )

    rules = (
        *SPACE_RULES,
        PythonOnly(_bad_points),
        Rule(
            "maxTrials",
            "is required, except with grid search or maxTotalSteps",
            cel="has(self.maxTrials) || has(self.maxTotalSteps) || self.search.algorithm in ['grid', 'auto']",
            holds=lambda s: s.max_trials or s.max_total_steps or s.search.algorithm in ("grid", "auto"),
        ),
        Rule(
            "search.algorithm",
            "auto needs a budget: set maxTrials, maxTotalSteps or timeout",
            cel="self.search.algorithm != 'auto'"
            " || has(self.maxTrials) || has(self.maxTotalSteps) || has(self.timeout)",
            holds=lambda s: s.search.algorithm != "auto" or s.max_trials or s.max_total_steps or s.timeout,
        ),
        Rule(
            "scheduler",
            "cannot be used with search.algorithm auto, which stops and pauses trials itself; remove it",
            cel="self.search.algorithm != 'auto' || size(dyn(self.scheduler)) == 0",
            holds=lambda spec: spec.search.algorithm != "auto" or not any(rule for _, rule in spec.scheduler),
        ),
        Rule(
            "parallelism",
            "is required with tpe, which learns nothing if all trials start at once",
            cel="has(self.parallelism) || self.search.algorithm != 'tpe'",
            holds=lambda spec: spec.parallelism or spec.search.algorithm != "tpe",
        ),
        Rule(
            "maxSteps",
            "is required with the asha and pbt schedulers",
            cel="has(self.maxSteps) || !(has(self.scheduler.asha) || has(self.scheduler.pbt))",
            holds=lambda spec: spec.max_steps or not (spec.scheduler.asha or spec.scheduler.pbt),
        ),
        Rule(
            "trialTemplate.storage",
            "is required with pbt and with asha promotion, which resume trials from checkpoints",
            cel="has(self.trialTemplate.storage)"
            " || !(has(self.scheduler.pbt) || (has(self.scheduler.asha) && self.scheduler.asha.promotion))",
            holds=lambda spec: (
                spec.trial_template.storage
                or not (spec.scheduler.pbt or (spec.scheduler.asha and spec.scheduler.asha.promotion))
            ),
        ),
        Rule(
            "maxTotalSteps",
            "must be at least maxSteps, or no trial could run to its end",
            cel="!has(self.maxTotalSteps) || !has(self.maxSteps) || self.maxTotalSteps >= self.maxSteps",
            holds=lambda spec: not spec.max_total_steps or spec.max_total_steps >= (spec.max_steps or 0),
        ),
        Rule(
            "confirm",
            "cannot be used with pbt, whose members change their parameters and have no one point to rerun",
            cel="!has(self.confirm) || !has(self.scheduler.pbt)",
            holds=lambda spec: not (spec.confirm and spec.scheduler.pbt),
        ),
        above_zero("timeout"),
    )

    @model_validator(mode="after")
    def _few_at_once(self) -> Self:
        """A search that learns would learn nothing if all trials started at once."""
        if self.parallelism is None and self.search.algorithm in ("auto", "cmaes"):
            self.parallelism = 4
        return self

    def point_problems(self, point: Params) -> Iterator[tuple[str, str]]:
        by_name = {parameter.name: parameter for parameter in self.parameters}
        for name, value in point.items():
            if name not in by_name:
                yield name, f"no parameter has this name{did_you_mean(name, by_name)}"
            elif not by_name[name].allows(value):
                yield name, by_name[name].refusal(value)


class TuningJob(Model):
    """A hyperparameter search: it draws parameters, runs a trial for each draw, stops the weak ones and
    names the best."""

    api_version: Literal["trialyard.dev/v1"] = "trialyard.dev/v1"
    kind: Literal["TuningJob"] = "TuningJob"
    metadata: Json
    spec: TuningJobSpec
    """What to search for, and how."""
    status: TuningJobStatus | None = None
    """What has happened, written by the operator."""
