"""`spec.retry`: failed trials run again.

Each trial stores the entry that reopened it, and only then does the job store that the entry is done.
So after a crash no trial is missed, and none runs twice for one entry.
"""

from collections.abc import Mapping

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Exploit, TrialGroupStatus, TrialPhase
from trialyard.api.times import stamp
from trialyard.model import attempts, conditions, memory
from trialyard.model.events import JobEvent, Then, TrialEvent
from trialyard.model.job import Job
from trialyard.model.reopening import TrialRequested
from trialyard.model.trial import Notice, Outcome, Stage, Trial


def was_cut_off(status: TrialGroupStatus) -> bool:
    """By its job's failure. Any retry takes these along, or the job would end without their values."""
    return status.phase is TrialPhase.STOPPED and status.reason == "JobFailed"


def can_retry(status: TrialGroupStatus) -> bool:
    return status.phase is TrialPhase.FAILED or was_cut_off(status)


def wanted(job: Job) -> list[Trial] | None:
    """The trials that the next entry has yet to reopen. None if no entry is to be carried out now."""
    entry = _entry(job)
    if entry > len(job.spec.retry) or not job.takes_requests:
        return None
    names = set(job.spec.retry[entry - 1].trials)
    return [
        trial
        for trial in job.among(Stage.FAILED, Stage.STOPPED)
        if can_retry(trial.status)
        and not trial.is_rerun
        and (not names or trial.name in names or was_cut_off(trial.status))
        and not (trial.status.retry == entry or trial.deleted or trial.stop_requested or job.status_lost)
    ]


def _entry(job: Job) -> int:
    return (job.status.retried or 0) + 1


class RetryDue(JobEvent):
    # By name, what is stored of the wanted trials: memory holds no detail of an ended one.
    stored: Mapping[str, TrialGroupStatus]

    def change(self, job: Job, now: float) -> Then:
        if (trials := wanted(job)) is None:
            return
        entry = _entry(job)
        request, kept = job.spec.retry[entry - 1], job.best_candidates()
        named = [*filter(None, map(job.trial_named, request.trials))]
        # One that waits for more memory than there is can be given less.
        resized = [trial for trial in named if trial.stage is Stage.QUEUED and trial.status.memory]
        for trial in trials:
            if trial.name in self.stored and not trial.unstored:
                resized += [trial] if trial.stage is Stage.FAILED or trial in named else []
                yield Retried(trial, self.stored[trial.name], is_best=trial in kept)
                yield TrialRequested()
        if request.memory is not None:
            yield from (memory.Resized(trial, request.memory, entry) for trial in resized)
        if wanted(job) or any(trial.status.retry == entry for trial in job.unsettled):
            return
        job.status.retried, job.changes.check_workload = entry, True
        done = {trial.name for trial in named if trial.status.retry == entry}
        if ignored := [name for name in request.trials if name not in done]:
            message = f"spec.retry[{entry - 1}]: {', '.join(ignored[:10])}: not a failed trial of this job"
            job.notices.append(Notice("RetryIgnored", message, warning=True))


class Retried(TrialEvent):
    """`spec.retry` runs it again: from its checkpoint if `storage.keep` kept that, else from the start."""

    stored: TrialGroupStatus
    is_best: bool

    def change(self, trial: Trial, now: float) -> None:
        job, status, stored = trial.workload, trial.status, self.stored
        assert isinstance(job, Job)
        keep = job.template.storage and job.template.storage.keep
        is_kept = keep == "all" or (
            keep == "best" and self.is_best and trial.best_checkpoint == status.checkpoint
        )
        job.failure_limit.note_retry(trial)
        # The rule still holds its rungs, so it is next judged at the first that it had not reached.
        status.attempts, status.lineage, status.rungs = stored.attempts, stored.lineage, stored.rungs
        trial.rungs = list(stored.rungs)
        if status.checkpoint and is_kept:
            status.history, status.metrics = stored.history, stored.metrics
        else:
            _forget_training(trial, now)
        status.retry, status.failures, status.failed_starts = _entry(job), 0, 0
        status.exit_code = status.completion_time = status.successor = status.cursor.end_missing = None
        trial.recorded = trial.too_large = False
        attempts.take_outcome(
            trial, Outcome(TrialPhase.PENDING, TrialReason.RETRIED, "it is to run again"), now
        )
        job.saves_checked.pop(trial, None)
        job.record_of = None
        if stored.reason == TrialReason.STORAGE_ERROR and not any(
            each.status.reason == TrialReason.STORAGE_ERROR for each in job.among(Stage.FAILED)
        ):
            job.status.conditions = conditions.without(job.status.conditions, conditions.CHECKPOINT_NOT_SAVED)


def _forget_training(trial: Trial, now: float) -> None:
    status = trial.status
    status.checkpoint = status.step = status.value = status.peak = status.last = status.thinned = None
    status.history, status.metrics, status.not_finite = [], {}, None
    # It gets the whole of its timeout again.
    status.running_seconds, status.reports = 0, 0
    if status.exploits:
        # Its weights no longer come from a donor.
        anew = Exploit(step=0, donor=trial.name, params=status.params or {}, time=stamp(now))
        status.lineage, status.exploits = [*status.lineage, anew], status.exploits + 1
