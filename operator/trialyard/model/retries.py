"""`spec.retry`: failed trials run again."""

from trialyard.api.status import TrialGroupStatus, TrialPhase


def was_cut_off(status: TrialGroupStatus) -> bool:
    """By its job's failure. Any retry takes these along, or the job would end without their values."""
    return status.phase is TrialPhase.STOPPED and status.reason == "JobFailed"


def can_retry(status: TrialGroupStatus) -> bool:
    return status.phase is TrialPhase.FAILED or was_cut_off(status)
