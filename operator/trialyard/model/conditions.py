"""Conditions, as on a batch Job."""

from trialyard.api.status import Condition
from trialyard.api.times import stamp

COMPLETE, FAILED, SUSPENDED = "Complete", "Failed", "Suspended"
# Stored as soon as a job's end is decided; Complete or Failed follows once its trials have ended.
WILL_SUCCEED, WILL_FAIL = "SuccessCriteriaMet", "FailureTarget"
# Why a job fails that was restored in mid-run without its status.
STATUS_LOST = "StatusLost"
# Warnings.
AMBIGUOUS_METRIC, UNUSED_PARAMETER, REPORTS_MISSING = "AmbiguousMetric", "UnusedParameter", "ReportsMissing"
CHECKPOINT_NOT_SAVED, TRIALS_FAILED, BEST_UNFINISHED = "CheckpointNotSaved", "TrialsFailed", "BestUnfinished"
RESULT_RESTORED, DANGLING_OPTION = "ResultRestored", "DanglingOption"
CANNOT_LEARN, NOT_CONFIRMED, NO_FRONT = "CannotLearn", "NotConfirmed", "NoFront"
POINT_NOT_RUN = "PointNotRun"
# Reasons of warnings.
PERCENT_AND_GOAL = "PercentAndGoal"
WINNER_UNSAVED = OTHER_STEP, REMOVED_EARLIER = "OtherStep", "RemovedEarlier"


def holding(conditions: list[Condition], *types: str) -> Condition | None:
    return next((each for each in conditions if each.type in types and each.status == "True"), None)


def without(conditions: list[Condition], *types: str) -> list[Condition]:
    return [each for each in conditions if each.type not in types]


def warnings(conditions: list[Condition]) -> list[Condition]:
    others = without(conditions, COMPLETE, FAILED, SUSPENDED, WILL_SUCCEED, WILL_FAIL)
    return [each for each in others if each.status == "True"]


def set_condition(
    conditions: list[Condition], type_: str, reason: str, message: str, now: float, holds: bool = True
) -> None:
    conditions[:] = without(conditions, type_)
    conditions.append(
        Condition(
            type=type_,
            status="True" if holds else "False",
            reason=reason,
            message=message,
            last_transition_time=stamp(now),
        )
    )


def decided_end(conditions: list[Condition]) -> Condition | None:
    return holding(conditions, WILL_SUCCEED, WILL_FAIL)
