"""The parts of an objective: where its reports come from, and what else a winner must be."""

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


class ConfirmSpec(Checked):
    top: int = Field(default=3, ge=1, le=20)
    """How many of the best points run again."""
    seeds: int = Field(default=5, ge=1, le=MAX_SEEDS)
    """How many times each does. The seeds are new, and the same for every point."""
