"""Parameters beside the value that they came to, and where each lies on its parameter's range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trialyard.api.base import Params, Value
from trialyard.api.parameters import Parameter
from trialyard.api.status import TrialPhase
from trialyard.results.analysis.lineage import segments_of
from trialyard.results.job import Job, Trial


@dataclass(frozen=True, slots=True)
class Sample:
    trial: str
    params: Params
    value: float


def samples(job: Job, trials: Sequence[Trial]) -> list[Sample]:
    """The best first. One a trial; under PBT, one for each segment between replacements."""
    trials = [trial for trial in trials if not trial.confirms]
    if job.spec.scheduler.pbt:
        found = [
            Sample(trial.name, segment.params, segment.value)
            for trial, _ in job.with_values(trials)
            for segment in segments_of(trial)
            if segment.value is not None and segment.end > segment.start
        ]
    else:
        found = [Sample(trial.name, trial.params, value) for trial, value in job.with_values(trials)]
    return sorted(found, key=lambda sample: job.cost(sample.value))


def failed_trials(job: Job, trials: Sequence[Trial]) -> list[Trial]:
    """Those that failed with no value that counts, and so gave no sample."""
    failed = [trial for trial in trials if trial.status.phase == TrialPhase.FAILED]
    counted = {trial.name for trial, _ in job.with_values(failed)}
    return [trial for trial in failed if trial.name not in counted]


def numeric(value: Value) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def choice_index(parameter: Parameter, value: Value) -> int | None:
    for index, choice in enumerate(parameter.values or ()):
        # In Python, True equals 1.
        if choice == value and isinstance(choice, bool) == isinstance(value, bool):
            return index
    return None


def position(parameter: Parameter, params: Params) -> float | None:
    """From 0 to 1, on the scale that the search drew from. None for an inactive parameter."""
    if parameter.name not in params:
        return None
    if parameter.values:
        index = choice_index(parameter, params[parameter.name])
        return None if index is None else share(index, 0, len(parameter.values) - 1)
    value = numeric(params[parameter.name])
    if value is None or parameter.min is None or parameter.max is None:
        return None
    scale = math.log if parameter.log else float
    return share(
        scale(min(max(value, parameter.min), parameter.max)), scale(parameter.min), scale(parameter.max)
    )


def share(value: float, low: float, high: float) -> float:
    return (value - low) / (high - low) if high > low else 0.5


def usual_range(values: Sequence[float], job: Job) -> tuple[float, float]:
    """From the best value to the worst that is no wild outlier, so that one diverged run flattens nothing."""
    costs = sorted(map(job.cost, values))
    best, typical = costs[0], costs[len(costs) * 3 // 4]
    limit = typical + 20 * (typical - best) if typical > best else math.inf
    worst = max(cost for cost in costs if cost <= limit)
    low, high = sorted(map(job.cost, (best, worst)))
    return low, high
