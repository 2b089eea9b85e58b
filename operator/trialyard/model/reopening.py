"""What `stop`, `retry` and an added point mean for a job that has finished."""

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Condition
from trialyard.model.job import Job
from trialyard.model.trial import LIVE

_EARLY_ENDS = (TrialReason.STOP_REQUESTED, TrialReason.TIMEOUT, TrialReason.GOAL_REACHED)


def is_due(job: Job, end: Condition, goes_on: bool) -> bool:
    """Whether it reopens, and if so for what. `goes_on` says that its budgets allow more than they did."""
    added, job.added_since_end, status = job.added_since_end, 0, job.status
    if added or any(trial.status.retry for trial in job.among(*LIVE)):
        job.requests += 1
        left = max(0, job.undrawn - sum(number not in job.trials for number in job.added))
        if end.reason in _EARLY_ENDS and not goes_on:
            # Only what was asked for runs, and not the thousand trials that the job had spared.
            status.forgone = (status.forgone or 0) + left
    elif job.spec.stop or not (goes_on or (end.reason == TrialReason.STOP_REQUESTED and job.undrawn)):
        return False
    elif goes_on:
        status.forgone = None
    job.set_spec(job.spec)
    return True
