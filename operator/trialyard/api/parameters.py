"""The parameters that a job searches over, and the rules that hold between them."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, field_validator

from trialyard.api.base import Value, value_key
from trialyard.api.fields import MAX_EXACT, MAX_NAME, MAX_TRIALS, Matches, Number, Values, is_number
from trialyard.api.placeholders import format_value
from trialyard.api.rules import Checked, FieldPath, NoneOf, PythonOnly, Rule, Violation, repeated
from trialyard.api.suggestions import did_you_mean

ParameterName = Annotated[
    str,
    Field(max_length=MAX_NAME),
    Matches("^[A-Za-z0-9_][-A-Za-z0-9_./]*$", "must be letters, digits, '_', '-', '.' and '/'", in_cel=True),
]
# The API server compares a whole number with these as a 64-bit integer.
Bound = Annotated[Number, Field(ge=-(10**18), le=10**18)]


def _whole_for_int(field: str) -> Rule:
    number = f"self.{field}"
    return Rule(
        field,
        "must be a whole number below 2^53 for an int parameter",
        cel=f"self.type != 'int' || !has({number})"
        f" || ({number} >= -{MAX_EXACT}.0 && {number} <= {MAX_EXACT}.0"
        f" && {number} == double(int({number})))",
        holds=lambda p: (
            p.type != "int" or (n := getattr(p, field)) is None or (abs(n) <= MAX_EXACT and n == int(n))
        ),
    )


def _are_floats(values: Sequence[Value]) -> bool:
    numbers = [value for value in values if is_number(value)]
    return len(numbers) + values.count(None) == len(values) and any(number % 1 for number in numbers)


class When(Checked):
    parameter: ParameterName
    """A choice, an int or a float with a step. If it has a `when` itself, it must be listed earlier."""
    values: Values
    """The values of that parameter under which this one is active."""


class Normal(Checked):
    mean: Bound
    """The likeliest value, between min and max."""
    stddev: Number = Field(gt=0, le=10**18)
    """The standard deviation. With log, in powers of ten."""


class Parameter(Checked):
    name: ParameterName
    """What `${params.NAME}` and the SDK call it."""
    type: Literal["float", "int", "choice"]
    """A float or an int is drawn from min to max, and a choice from values."""
    min: Bound | None = None
    """The lowest value, included."""
    max: Bound | None = None
    """The highest value, included."""
    log: bool = False
    """Draws evenly over the orders of magnitude. min must be above 0."""
    step: Number | None = Field(default=None, gt=0)
    """Allows only min, min + step, and so on. Grid search needs it for a float."""
    normal: Normal | None = None
    """A prior: draws near its mean more often, and never outside min and max. Grid search ignores it."""
    values: Values | None = None
    """A choice's strings, numbers, booleans, lists, maps or null. If all but null are numbers and one has a
    fraction, all are floats. Otherwise 1.0 is stored as 1; quote it to keep it."""
    mutable: bool = True
    """Whether PBT may change it. Set it to false for what shapes the model, such as its layers."""
    when: When | None = None
    """Makes it active only under some values of another parameter."""

    rules = (
        Rule(
            "",
            "a float or int parameter needs min and max",
            cel="self.type == 'choice' || (has(self.min) && has(self.max))",
            holds=lambda p: p.type == "choice" or (p.min is not None and p.max is not None),
        ),
        Rule(
            "",
            "a choice parameter needs values, and no other type takes them",
            cel="(self.type == 'choice') == has(dyn(self).values)",
            holds=lambda p: (p.type == "choice") == (p.values is not None),
        ),
        Rule(
            "",
            "a choice parameter takes no min, max, step or log",
            cel="self.type != 'choice' || !(has(self.min) || has(self.max) || has(self.step) || self.log)",
            holds=lambda p: p.type != "choice" or (p.min, p.max, p.step, p.log) == (None, None, None, False),
        ),
        Rule(
            "min",
            "must not be above max",
            cel="!has(self.min) || !has(self.max) || self.min <= self.max",
            holds=lambda p: p.min is None or p.max is None or p.min <= p.max,
        ),
        Rule(
            "min",
            "must be above 0 in a log range",
            cel="!self.log || !has(self.min) || self.min > 0.0",
            holds=lambda p: not p.log or p.min is None or p.min > 0,
        ),
        Rule(
            "normal",
            "is only for a float or int parameter",
            cel="self.type != 'choice' || !has(self.normal)",
            holds=lambda p: p.type != "choice" or p.normal is None,
        ),
        Rule(
            "normal.mean",
            "must lie between min and max",
            cel="!has(self.normal) || !has(self.min) || !has(self.max)"
            " || (self.normal.mean >= self.min && self.normal.mean <= self.max)",
            holds=lambda p: None in (p.normal, p.min, p.max) or p.min <= p.normal.mean <= p.max,
        ),
        *map(_whole_for_int, ("min", "max", "step")),
    )

    @field_validator("values")
    @classmethod
    def _floats_together(cls, values: list[Value] | None) -> list[Value] | None:
        """The API server stores `[0.5, 1.0]` as `[0.5, 1]`."""
        if not (values and _are_floats(values)):
            return values
        return [float(value) if is_number(value) else value for value in values]

    @cached_property
    def is_float(self) -> bool:
        return self.type == "float" or _are_floats(self.values or ())

    def typed(self, value: Value) -> Value:
        """A stored value as the program got it."""
        return float(value) if type(value) is int and self.is_float else value

    @cached_property
    def _choices(self) -> set[Hashable]:
        return set(map(value_key, self.values or ()))

    def allows(self, value: Value) -> bool:
        """Whether the value is among its choices, or inside its range."""
        if self.min is None or self.max is None:
            return value_key(value) in self._choices
        if not is_number(value):
            return False
        return self.min <= value <= self.max and (self.type == "float" or value == int(value))

    def refusal(self, value: Value) -> str:
        """Why it does not allow the value."""
        shown = f'"{value}"' if isinstance(value, str) else format_value(value)
        if self.values is None:
            return (
                f"{shown} is not among the {self.type}s from {self.min} to {self.max} that {self.name} takes"
            )
        choices = [format_value(choice) for choice in self.values]
        hint = (
            "; check the quotes"
            if format_value(value) in choices
            else did_you_mean(format_value(value), choices)
        )
        return f"{shown} is not one of the values of {self.name}{hint}"


def _conditions(parameters: Sequence[Parameter]) -> Iterator[tuple[int, When, Parameter | None]]:
    """Each `when`, with the position of its parameter and the parameter that it names."""
    by_name = {parameter.name: parameter for parameter in parameters}
    for index, parameter in enumerate(parameters):
        if parameter.when is not None:
            yield index, parameter.when, by_name.get(parameter.when.parameter)


def _unknown_parents(parameters: Sequence[Parameter]) -> Iterator[tuple[FieldPath, str]]:
    for index, when, parent in _conditions(parameters):
        if parent is None or (parent.type == "float" and parent.step is None):
            yield (index, "when", "parameter"), when.parameter


def _late_parents(parameters: Sequence[Parameter]) -> Iterator[tuple[FieldPath, str]]:
    names = [parameter.name for parameter in parameters]
    for index, _, parent in _conditions(parameters):
        if parent is not None and parent.when is not None and names.index(parent.name) >= index:
            yield (index, "when", "parameter"), parent.name


def _impossible_conditions(parameters: Sequence[Parameter]) -> Iterator[Violation]:
    for index, when, parent in _conditions(parameters):
        if parent is not None:
            yield from (
                (("parameters", index, "when", "values", position), parent.refusal(value))
                for position, value in enumerate(when.values)
                if not parent.allows(value)
            )


def _least_grid_size(parameters: Sequence[Parameter]) -> int:
    """The points that the unconditional parameters alone give; exact up to the limit."""

    def points(p: Parameter) -> int:
        if p.min is None or p.max is None:
            return len(p.values or ())
        if p.step is None and p.type == "float":
            return 1
        return int(min((p.max - p.min) / (p.step or 1), MAX_TRIALS)) + 1

    return math.prod(points(parameter) for parameter in parameters if parameter.when is None)


def _with_names(among: str, offends: str, name: str) -> str:
    """CEL for the offending parameters `p`, given the `names` of some. Nested loops would cost too much."""
    names = f"self.parameters.map(p, {among}, dyn(p.name))"
    return f"[{names}].map(names, self.parameters.map(p, {offends}, {name}))[0]"


# CEL has no product. With more factors than this, each at least 2, the limit is passed in any case.
_FACTORS = MAX_TRIALS.bit_length() - 1
_POINTS = (
    "has(dyn(p).values) ? double(size(dyn(p).values))"
    " : !has(p.min) || !has(p.max) || p.min > p.max || (p.type == 'float' && !has(p.step)) ? 1.0"
    f" : double(int([(p.max - p.min) / p.?step.orValue(1.0), {MAX_TRIALS}.0].min())) + 1.0"
)
_PRODUCT = " * ".join(f"n[?{i}].orValue(1.0)" for i in range(_FACTORS))

# Of a TuningJob's spec.
SPACE_RULES = (
    NoneOf(
        "parameters",
        "the name %s is used twice",
        cel=_with_names("true", "names.indexOf(p.name) != names.lastIndexOf(p.name)", "p.name"),
        offenders=lambda spec: repeated(parameter.name for parameter in spec.parameters),
    ),
    NoneOf(
        "parameters",
        "when.parameter names %s, but no choice, int or float with a step has that name",
        cel=_with_names(
            "p.type != 'float' || has(p.step)",
            "has(p.when) && !(p.when.parameter in names)",
            "p.when.parameter",
        ),
        offenders=lambda spec: _unknown_parents(spec.parameters),
    ),
    NoneOf(
        "parameters",
        "%s has a when itself, so it must come before each parameter whose when names it",
        cel=_with_names(
            "has(p.when)",
            "has(p.when) && names.indexOf(p.when.parameter) >= names.indexOf(p.name)",
            "p.when.parameter",
        ),
        offenders=lambda spec: _late_parents(spec.parameters),
    ),
    PythonOnly(lambda spec: _impossible_conditions(spec.parameters)),
    NoneOf(
        "parameters",
        "grid search needs a step for the float parameter %s",
        cel="self.parameters.map(p, self.search.algorithm == 'grid'"
        " && p.type == 'float' && !has(p.step), p.name)",
        offenders=lambda spec: (
            ((index,), p.name)
            for index, p in enumerate(spec.parameters)
            if spec.search.algorithm == "grid" and p.type == "float" and p.step is None
        ),
    ),
    Rule(
        "parameters",
        f"the grid has more points than the limit of {MAX_TRIALS} trials; make it smaller, or set maxTrials",
        cel="self.search.algorithm != 'grid' || has(self.maxTrials) || has(self.maxTotalSteps)"
        f" || [self.parameters.map(p, !has(p.when), {_POINTS}).filter(points, points > 1.0)]"
        f".all(n, size(n) <= {_FACTORS} && {_PRODUCT} <= {MAX_TRIALS}.0)",
        holds=lambda spec: (
            spec.search.algorithm != "grid"
            or spec.max_trials
            or spec.max_total_steps
            or _least_grid_size(spec.parameters) <= MAX_TRIALS
        ),
    ),
)
