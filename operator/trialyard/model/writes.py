"""The order of writes, and what follows once one has landed.

1. A trial's status is stored before its pods are created or deleted, and before the SDK hears of a verdict
   other than "go on": see `Trial.settled`. Only `refusals.idle_pods` go without.
2. A pod is given to the next trial only once the statuses of all that claim it are stored.
3. A job's end is decided only on stored statuses, and is itself stored before any trial is stopped for it.
4. A trial's failure, and the end of a rerun or of one that leads, stand in its job's status before they do in
   its own: from then on its TrialGroup may be deleted.
5. A checkpoint stays until no stored status, and none on its way, names it.
6. What a job has learned, and the points that it confirms, are stored before any trial is drawn from them.
"""

from collections.abc import Sequence

from trialyard.api.base import Json
from trialyard.api.status import Condition, TrialPhase
from trialyard.model import conditions, endings, usage
from trialyard.model.events import JobEvent, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.ranking import meets_goal
from trialyard.model.trial import LIVE, Stored, Trial
from trialyard.model.workload import Workload, Write

_DETAIL: Json = dict.fromkeys(("params", "history", "lineage", "log_tail"), True) | {"peak": {"params"}}


def snapshot(trial: Trial, now: float) -> Stored:
    """Of the status that is about to be written. Until that is known to have landed, either may be stored."""
    usage.count(trial, now)
    status, in_use = trial.status, trial.checkpoints_in_use()
    trial.stored = trial.stored._replace(checkpoints=trial.stored.checkpoints | in_use)
    return Stored(trial.version, (status.attempt, status.cursor.turn, status.cursor.sequence), in_use, now)


def job_goes_first(trial: Trial) -> bool:
    job = trial.workload
    if not isinstance(job, Job) or job.orphaned or trial.recorded or not trial.status.phase.ended:
        return False
    return trial.status.phase is TrialPhase.FAILED or trial.is_rerun or trial in job.best_candidates()


def must_wait(trial: Trial) -> bool:
    """Whether a refusal holds its status back."""
    workload = trial.workload
    if Write.JOB_STATUS in workload.refusals and job_goes_first(trial):
        return True
    return trial.uid is not None and not (trial.deleted or workload.may_try(Write.TRIAL_STATUS, trial))


def trial_status(trial: Trial) -> Json:
    return trial.status.model_dump(
        mode="json", exclude_none=True, exclude=_DETAIL if trial.too_large else None
    )


def job_status(job: Job) -> Json:
    left_out = {"best", "top", "front", "confirmation", "learned", "params_read"} if job.too_large else None
    return job.status.model_dump(mode="json", exclude_none=True, exclude=left_out)


def shed_detail(trial: Trial) -> None:
    """A job may have 20,000 ended trials. Only a retry writes one again, and reads it back first."""
    status = trial.status
    if status.phase.ended and not trial.unstored:
        status.history, status.rungs, status.lineage, status.attempts, status.conditions = [], [], [], [], []
        status.metrics, status.message, status.log_tail, trial.rungs = {}, None, None, []


class TrialWritten(WorkloadEvent):
    trial: Trial
    stored: Stored

    def change(self, workload: Workload, now: float) -> None:
        trial, status = self.trial, self.trial.status
        trial.stored = self.stored
        if trial.settled and trial in workload.unsettled:
            workload.unsettled.discard(trial)
            may_end = not (workload.unsettled or workload.holding) or status.phase is TrialPhase.FAILED
            confirms = isinstance(workload, Job) and workload.confirms
            workload.changes.check_workload = may_end or confirms or meets_goal(status, workload.objective)
        shed_detail(trial)


class JobWritten(JobEvent):
    # The end that the written status had decided on.
    decided: Condition | None
    # Those of the unsettled trials that it had as ended.
    ended: Sequence[Trial] = ()
    # How many points of `confirm` it held, and whether it held what the job has learned.
    points: int = 0
    learned: bool = False
    requests: int = 0

    def change(self, job: Job, now: float) -> None:
        for trial in self.ended:
            trial.recorded = True
        if self.points > job.stored_points or self.learned > job.learned_is_stored:
            job.plan_reruns(max(self.points, job.stored_points))
            job.learned_is_stored |= self.learned
            job.changes.check_workload = job.changes.plan = True
        if self.requests > job.requests_stored:
            job.requests_stored, job.changes.plan = self.requests, True
        # What a finished job has of live trials is from a reopening that was not stored.
        if self.decided and job.end_decided and not (job.trials_end or job.finished):
            job.trials_end = endings.for_trials(self.decided)
            job.changes.moved += job.among(*LIVE)


def job_snapshot(workload: Workload) -> JobWritten:
    """Of the status that is about to be written."""
    if not isinstance(workload, Job):
        return JobWritten(None)
    status, ended = workload.status, [trial for trial in workload.unsettled if trial.status.phase.ended]
    return JobWritten(
        conditions.decided_end(status.conditions),
        ended,
        len(workload.points),
        bool(status.learned),
        workload.requests,
    )
