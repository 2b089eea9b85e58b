"""The objective: its metric, where its reports come from, and what else a winner must be."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from trialyard.api.fields import MAX_SEEDS, Matches
from trialyard.api.rules import Checked, Rule

MetricName = Annotated[str, Field(min_length=1, max_length=253)]


# In the order of preference, where objective.stepMetric names none.
STEP_NAMES = ("step", "epoch", "iteration", "iter", "global_step", "round", "episode")
SourcePath = Annotated[
    str,
    Field(min_length=1, max_length=1024),
    Matches(r"^\.?([^:$.]\.?)*$", "must be a plain path, with no '..', ':' or variable"),
]


class Source(Checked):
    file: SourcePath | None = None
    """A file of JSON lines or of text, or one whose name ends in `.csv` or `.tsv`. A relative path is under
    TRIALYARD_OUTPUT_DIR, and `*` stands for any name."""
    tensorboard: SourcePath | None = None
    """A folder with TensorBoard's event files, at any depth."""

    @property
    def path(self) -> str:
        return self.file or self.tensorboard or ""

    rules = (
        Rule(
            "",
            "takes one of file and tensorboard",
            cel="has(self.file) != has(self.tensorboard)",
            holds=lambda source: (source.file is None) != (source.tensorboard is None),
        ),
    )


class Constraint(Checked):
    metric: MetricName
    """The name under which the program reports it."""
    min: float | None = None
    """The lowest value allowed."""
    max: float | None = None
    """The highest value allowed."""

    rules = (
        Rule(
            "",
            "a constraint needs a bound: min, max or both",
            cel="has(self.min) || has(self.max)",
            holds=lambda c: c.min is not None or c.max is not None,
        ),
        Rule(
            "min",
            "must not be above max",
            cel="!has(self.min) || !has(self.max) || self.min <= self.max",
            holds=lambda c: c.min is None or c.max is None or c.min <= c.max,
        ),
    )


class OtherObjective(Checked):
    metric: MetricName
    """The name under which the program reports it."""
    mode: Literal["max", "min"]
    """Whether higher or lower is better."""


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


class ConfirmSpec(Checked):
    top: int = Field(default=3, ge=1, le=20)
    """How many of the best points run again."""
    seeds: int = Field(default=5, ge=1, le=MAX_SEEDS)
    """How many times each does. The seeds are new, and the same for every point."""
