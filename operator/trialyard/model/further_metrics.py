"""The metrics of `constraints` and `others`, which need not come with the objective.

A step has its own value of each, or else the latest earlier one, or else the first later one.
"""

import math
from collections.abc import Iterable, Mapping

from trialyard.api.objective import Objective
from trialyard.api.status import Result, TrialGroupStatus

Holder = Result | TrialGroupStatus


def readings(holder: Holder | None, objective: Objective | None) -> dict[str, float | None]:
    """Those that are known. None is a value that is not finite."""
    if holder is None or objective is None:
        return {}
    metrics, not_finite = holder.metrics or {}, holder.not_finite or ()
    return {n: metrics.get(n) for n in objective.further_metrics if n in metrics or n in not_finite}


def put(holder: Holder, values: Mapping[str, float | None], objective: Objective) -> None:
    for name in objective.further_metrics:
        if name in values:
            value, metrics = values[name], holder.metrics or {}
            not_finite = [each for each in holder.not_finite or () if each != name]
            if value is None or not math.isfinite(value):
                metrics.pop(name, None)
                not_finite.append(name)
            else:
                metrics[name] = value
            holder.metrics, holder.not_finite = metrics, not_finite or None


def fill_in(results: Iterable[Result | None], status: TrialGroupStatus, objective: Objective) -> None:
    """Gives each what it lacks."""
    for result in filter(None, results):
        put(result, readings(status, objective) | readings(result, objective), objective)


def unreported(status: TrialGroupStatus, objective: Objective) -> list[str]:
    """The metrics of constraints that have never had a value."""
    known = {objective.metric, *readings(status, objective)}
    return list(dict.fromkeys(each.metric for each in objective.constraints if each.metric not in known))
