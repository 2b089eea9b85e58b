"""A TuningJob: parameters, an objective, a scheduler and a trial template."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trialyard.api.again import RerunSpec, Retry
from trialyard.api.base import Json, Model, Params
from trialyard.api.fields import (
    MAX_COUNT,
    MAX_EXACT,
    MAX_PARAMETERS,
    MAX_START_VALUES,
    MAX_TRIALS,
    Duration,
    LabelKey,
    Number,
    ObjectName,
    Point,
)
from trialyard.api.objective import ConfirmSpec, Constraint, MetricName, OtherObjective, Source
from trialyard.api.parameters import SPACE_RULES, Parameter
from trialyard.api.rules import Checked, PythonOnly, Rule, Violation, above_zero
from trialyard.api.status import TuningJobStatus
from trialyard.api.suggestions import did_you_mean
from trialyard.api.trialgroup import HOSTNAME_LABEL, Strategy, TrialTemplate, spelled

Steps = Annotated[int, Field(ge=1, le=MAX_COUNT)]
FractionalSteps = Annotated[Number, Field(ge=0.001, le=MAX_COUNT)]
Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS)]


def _compiles(pattern: str) -> bool:
    import re2  # Few jobs have a pattern, and every command imports this module.

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error:
        return False
    return True


class Objective(Checked):
    metric: MetricName
    """The name under which the program reports the value to optimise."""
    mode: Literal["max", "min"]
    """Whether higher or lower is better."""
    goal: float | None = None
    """The job succeeds as soon as a trial reaches this value."""
    summary: Literal["last", "best"] = "last"
    """Which of a trial's values stands for it."""
    step_metric: MetricName | None = None
    """The name of the step on a log line. By default `step`, else `epoch`, else reports count from 1."""
    pattern: str | None = Field(default=None, max_length=1024)
    """Reads reports from the log with this RE2 expression instead. It has a group `(?P<value>...)`, and may
    have `(?P<step>...)`."""
    source: Source | None = None
    """Reads reports from a file or a folder as it grows, and not from the log. A sidecar does that."""
    constraints: list[Constraint] = Field(default_factory=list, max_length=8)
    """Bounds on other metrics. A trial that breaks one is never the best, and one that never reports the
    metric fails."""
    others: list[OtherObjective] = Field(default_factory=list, max_length=3)
    """Further objectives. status.front lists the trials that nothing beats on all of them."""

    @cached_property
    def further_metrics(self) -> tuple[str, ...]:
        """Those of `constraints` and `others`."""
        names = (*(each.metric for each in self.constraints), *(each.metric for each in self.others))
        return tuple(name for name in dict.fromkeys(names) if name != self.metric)

    rules = (
        Rule(
            "pattern",
            "must be a regular expression in RE2 syntax, which has no lookaround and no backreferences",
            # A match against a pattern that does not compile is an error, and that refuses the object.
            cel="!has(self.pattern) || ''.matches(self.pattern) in [true, false]",
            holds=lambda objective: objective.pattern is None or _compiles(objective.pattern),
        ),
        Rule(
            "pattern",
            "must have a group named value, such as loss=(?P<value>[0-9.]+)",
            cel="!has(self.pattern) || self.pattern.contains('(?P<value>')"
            " || self.pattern.contains('(?<value>')",
            holds=lambda o: o.pattern is None or "(?P<value>" in o.pattern or "(?<value>" in o.pattern,
        ),
        Rule(
            "others",
            "must name each metric once, and not the objective's own",
            cel="!has(self.others) || self.others.all(a, a.metric != self.metric"
            " && self.others.exists_one(b, b.metric == a.metric))",
            holds=lambda o: len({o.metric, *(each.metric for each in o.others)}) > len(o.others),
        ),
    )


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
    stop: bool = False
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
