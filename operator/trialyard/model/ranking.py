"""Which of two trials is the better, and whether a value meets the goal."""

from trialyard.api.status import TrialGroupStatus, TrialPhase
from trialyard.api.tuningjob import Objective
from trialyard.tuning.schedulers.base import rank_key


def sort_key(status: TrialGroupStatus, objective: Objective) -> tuple[float, ...] | None:
    """Lower is better. None for a trial that cannot be the best."""
    if status.value is None or status.phase is TrialPhase.FAILED:
        return None
    return (rank_key(status.value, objective.mode),)


def meets_goal(objective: Objective | None, value: float | None) -> bool:
    if objective is None or objective.goal is None:
        return False
    return rank_key(value, objective.mode) <= rank_key(objective.goal, objective.mode)
