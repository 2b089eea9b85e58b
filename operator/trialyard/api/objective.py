"""What a winner must be besides good on the objective."""

from typing import Annotated, Literal

from pydantic import Field

from trialyard.api.fields import MAX_SEEDS
from trialyard.api.rules import Checked, Rule

MetricName = Annotated[str, Field(min_length=1, max_length=253)]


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
