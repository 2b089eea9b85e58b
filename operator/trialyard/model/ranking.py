"""Which of two trials is the better, and whether one meets the goal and keeps the constraints."""

import math
from collections.abc import Iterator

from trialyard.api.objective import Constraint, Objective
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Result, TrialGroupStatus, TrialPhase
from trialyard.tuning.schedulers.base import rank_key

# Failures that are the cluster's and not the program's, so that its values still count.
NOT_ITS_FAULT = (TrialReason.START_FAILED, TrialReason.STORAGE_ERROR, TrialReason.REPORTS_MISSING)
_WORST_VIOLATION = 1e6


def sort_key(status: TrialGroupStatus, objective: Objective) -> tuple[float, ...] | None:
    """Lower is better. None for a trial that cannot be the best."""
    if status.value is None or (status.phase is TrialPhase.FAILED and status.reason not in NOT_ITS_FAULT):
        return None
    if objective.constraints and not keeps_constraints(result_of(status), objective):
        return None
    # One that could not save must not lose for that reason: if it leads, the job has no winner to show.
    contends = ran_to_end(status, objective) or status.reason == TrialReason.STORAGE_ERROR
    return objective.summary == "last" and not contends, rank_key(status.value, objective.mode)


def ran_to_end(status: TrialGroupStatus, objective: Objective) -> bool:
    """Or was stopped at the goal. Only then is its last value known to be its final one."""
    if status.phase is TrialPhase.SUCCEEDED:
        return not status.cursor.end_missing
    return (status.leaving or status).reason == TrialReason.GOAL_REACHED and meets_goal(status, objective)


def meets_goal(status: TrialGroupStatus, objective: Objective | None) -> bool:
    if objective is None or objective.goal is None or goal_is_ambiguous(status, objective):
        return False
    reached = rank_key(status.value, objective.mode) <= rank_key(objective.goal, objective.mode)
    return reached and keeps_constraints(result_of(status), objective)


def goal_is_ambiguous(status: TrialGroupStatus, objective: Objective) -> bool:
    """Beside `12%`, a goal of 0.9 may mean 0.9% or 90%."""
    return bool(status.percent) and objective.goal is not None and abs(objective.goal) <= 1


def result_of(status: TrialGroupStatus) -> Result | None:
    """The report that stands for the trial."""
    return status.peak or status.last


def merit(result: Result | None, objective: Objective) -> tuple[bool, bool, float]:
    """Which of a trial's own reports is its best; lower is better. The SDK's `SavePolicy` does the same."""
    if result is None:
        return True, True, math.inf
    return False, bool(violation(result, objective)), rank_key(result.value, objective.mode)


def violation(result: Result | None, objective: Objective) -> float | None:
    """How far the worst constraint is broken, as a share of its bound. None if that is not known."""
    if result is None or not objective.constraints:
        return None
    excesses = [excess for _, _, excess in _checks(result, objective)]
    worst = max((each for each in excesses if each is not None), default=0)
    return None if None in excesses and not worst else min(worst, _WORST_VIOLATION)


def keeps_constraints(result: Result | None, objective: Objective) -> bool:
    """Only if it is known to."""
    return not objective.constraints or violation(result, objective) == 0


def breaches(result: Result | None, objective: Objective) -> str:
    """In words, such as "latency is 31, above 20". Empty if it breaks none."""
    said = []
    for constraint, value, excess in _checks(result, objective) if result else ():
        if excess and value is None:
            said.append(f"{constraint.metric} is not finite")
        elif excess and value is not None:
            low = constraint.min is not None and value < constraint.min
            bound = f"below {constraint.min:g}" if low else f"above {constraint.max:g}"
            said.append(f"{constraint.metric} is {value:g}, {bound}")
    return "; ".join(said)


def other_values(result: Result | None, objective: Objective) -> tuple[float | None, ...]:
    metrics = (result and result.metrics) or {}
    return tuple(metrics.get(each.metric) for each in objective.others)


def _checks(result: Result, objective: Objective) -> Iterator[tuple[Constraint, float | None, float | None]]:
    """Each constraint with its metric's value, and how far that is out of bounds."""
    for each in objective.constraints:
        value = result.value if each.metric == objective.metric else (result.metrics or {}).get(each.metric)
        if value is None:
            yield each, None, math.inf if each.metric in (result.not_finite or ()) else None
        else:
            bounds = ((sign, bound) for sign, bound in ((-1, each.min), (1, each.max)) if bound is not None)
            yield each, value, max(0, *(sign * (value - bound) / (abs(bound) or 1) for sign, bound in bounds))
