"""Whether the best trial lies at the edge of a range, so that better ones may lie beyond it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trialyard.api.parameters import Parameter
from trialyard.results.analysis.early_stopping import rank_correlation
from trialyard.results.analysis.samples import numeric, samples, share
from trialyard.results.job import Job, Trial
from trialyard.results.text import number

# Shares of the range. The wider one holds where no trial was drawn further out than the best.
_EDGE, _UNEXPLORED_EDGE = 0.1, 0.25
# The best trial is often at the edge of a parameter that does nothing, so results must also improve
# towards that edge: by this rank correlation, and by this many of its standard errors.
_LEAST_CORRELATION, _LEAST_ERRORS = 0.1, 1.7


@dataclass(frozen=True, slots=True)
class Edge:
    parameter: Parameter
    upper: bool
    value: float
    bound: float
    wider: float
    correlation: float

    def __str__(self) -> str:
        name, wider = self.parameter.name, number(self.wider)
        side, way, field = ("top", "higher", "max") if self.upper else ("bottom", "lower", "min")
        change = f"add {wider} to its values" if self.parameter.values else f"set its {field} to {wider}"
        where = "is" if self.value == self.bound else f"is {number(self.value, 4)}, near"
        return (
            f"The best trial's {name} {where} the {side} of its range ({number(self.bound)}), and results "
            f"improve that way. If {name} can go {way}, widen the range: {change}."
        )


def range_advice(job: Job, trials: Sequence[Trial]) -> list[str]:
    return [str(edge) for edge in edges(job, trials)]


def edges(job: Job, trials: Sequence[Trial]) -> list[Edge]:
    """The range that matters most comes first."""
    if job.status.best is None or not job.spec_known:
        return []
    found = samples(job, trials)
    result: list[Edge] = []
    for parameter in job.spec.parameters:
        drawn = [(numeric(each.params.get(parameter.name)), job.cost(each.value)) for each in found]
        best = numeric(job.status.best.params.get(parameter.name))
        if best is not None:
            result += _edge(parameter, best, [(at, cost) for at, cost in drawn if at is not None])
    return sorted(result, key=lambda edge: -edge.correlation)


def _edge(parameter: Parameter, best: float, drawn: Sequence[tuple[float, float]]) -> Iterator[Edge]:
    ends = [numeric(each) for each in parameter.values or (parameter.min, parameter.max)]
    ladder = sorted({each for each in ends if each is not None})
    # Two choices are a switch, not a range.
    if None in ends or len(ladder) < (3 if parameter.values else 2) or not drawn:
        return
    scale = math.log if parameter.log else float
    at = share(scale(min(max(best, ladder[0]), ladder[-1])), scale(ladder[0]), scale(ladder[-1]))
    upper = at > 0.5
    values = [value for value, _ in drawn]
    bound, outermost = (ladder[-1], max(values)) if upper else (ladder[0], min(values))
    if parameter.values:
        near = best == bound
    else:
        near = min(at, 1 - at) <= (_UNEXPLORED_EDGE if best == outermost else _EDGE)
    if not near:
        return
    correlation = rank_correlation(values, [cost for _, cost in drawn]) * (-1 if upper else 1)
    clear = correlation >= _LEAST_CORRELATION and correlation * math.sqrt(len(drawn) - 1) >= _LEAST_ERRORS
    if clear and (wider := _wider(parameter, ladder, upper)) != bound:
        yield Edge(parameter, upper, best, bound, wider, correlation)


def _wider(parameter: Parameter, ladder: Sequence[float], upper: bool) -> float:
    """A bound further out. It passes neither 0 nor 1, where rates, shares and counts end."""
    bound, inner = (ladder[-1], ladder[-2]) if upper else (ladder[0], ladder[1])
    whole = not parameter.is_float
    if parameter.log:
        wider = bound * (4 if whole else 10) ** (1 if upper else -1)
    elif parameter.values:
        wider = bound * bound / inner if bound * inner > 0 else 2 * bound - inner
    else:
        wider = bound + (bound - inner) / 2
    if not upper and bound >= 0:
        wider = max(wider, min(bound, 1 if whole else 0))
    if upper and 0 < bound < 1 < wider:
        wider = 1 if parameter.log else (1 + bound) / 2
    if whole:
        return math.ceil(wider) if upper else math.floor(wider)
    return wider
