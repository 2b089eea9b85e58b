"""Which of two trials is the better, and whether one meets the goal."""

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Result, TrialGroupStatus, TrialPhase
from trialyard.api.tuningjob import Objective
from trialyard.tuning.schedulers.base import rank_key

# Failures that are the cluster's and not the program's, so that its values still count.
_NOT_ITS_FAULT = (TrialReason.START_FAILED, TrialReason.STORAGE_ERROR, TrialReason.REPORTS_MISSING)


def sort_key(status: TrialGroupStatus, objective: Objective) -> tuple[float, ...] | None:
    """Lower is better. None for a trial that cannot be the best."""
    if status.value is None or (status.phase is TrialPhase.FAILED and status.reason not in _NOT_ITS_FAULT):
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
    return rank_key(status.value, objective.mode) <= rank_key(objective.goal, objective.mode)


def goal_is_ambiguous(status: TrialGroupStatus, objective: Objective) -> bool:
    """Beside `12%`, a goal of 0.9 may mean 0.9% or 90%."""
    return bool(status.percent) and objective.goal is not None and abs(objective.goal) <= 1


def result_of(status: TrialGroupStatus) -> Result | None:
    """The report that stands for the trial."""
    return status.peak or status.last
