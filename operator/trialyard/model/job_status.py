"""A job's own status: its phase, its counts and its conditions."""

from trialyard.api.status import JobPhase, TrialCounts, TrialPhase
from trialyard.api.times import stamp
from trialyard.model import conditions, waits
from trialyard.model.events import JobEvent
from trialyard.model.job import Job
from trialyard.model.trial import ENDED, LIVE, Notice, Stage
from trialyard.model.workload import Workload


class StatusRefreshed(JobEvent):
    """The status is about to be written."""

    fits_at_once: int | None = None

    def change(self, job: Job, now: float) -> None:
        status = job.status
        status.trials, status.done = trial_counts(job), job.count(*ENDED)
        status.waiting = job.wait_shown if status.trials.pending else None
        status.best, status.observed_generation = job.best(), job.generation
        while (trial := job.trials.get(status.drawn)) and (trial.deleted or (trial.uid and trial.has_begun)):
            status.drawn += 1
        if not job.finished:
            status.fits_at_once = self.fits_at_once
            _update_phase(job, now)
        if not job.finished:
            status.note = _note(job)


class JobStarted(JobEvent):
    """Applies whenever the job begins, or its total or its suspension has changed."""

    def change(self, job: Job, now: float) -> None:
        status = job.status
        status.start_time, status.total = status.start_time or stamp(now), job.total
        if job.suspended == job.was_suspended:
            return
        job.was_suspended = job.suspended
        job.changes.moved += job.among(*LIVE)
        if not job.suspended:
            status.start_time, job.has_begun = stamp(now), False
            conditions.set_condition(status.conditions, conditions.SUSPENDED, "Resumed", "", now, holds=False)
            job.notices.append(Notice("Resumed", "its trials go on from their checkpoints"))


class Warned(JobEvent):
    """Something casts doubt on the result. The first warning of each type stands."""

    type: str
    reason: str
    message: str

    def change(self, job: Job, now: float) -> None:
        if not conditions.holding(job.status.conditions, self.type):
            conditions.set_condition(job.status.conditions, self.type, self.reason, self.message, now)
            job.notices.append(Notice(self.type, self.message, warning=True))
            job.changes.check_workload = True


class Swept(JobEvent):
    """A finished job has no checkpoints left to remove."""

    def change(self, job: Job, now: float) -> None:
        job.status.swept = job.finished


def trial_counts(workload: Workload) -> TrialCounts:
    # A paused trial that free room would resume counts as pending.
    waiting = workload.waiting()
    promotable = min(workload.scheduler.promotable(), max(0, waiting - workload.count(Stage.QUEUED)))
    return TrialCounts(
        pending=waiting + len(waits.placed_but_pending(workload)),
        running=workload.count(Stage.RUNNING) + len(workload.leaving_in(TrialPhase.RUNNING)),
        paused=workload.count(Stage.PAUSED) - promotable,
        succeeded=workload.count(Stage.SUCCEEDED),
        stopped=workload.count(Stage.STOPPED),
        failed=workload.count(Stage.FAILED),
    )


def _update_phase(job: Job, now: float) -> None:
    status, decided = job.status, conditions.decided_end(job.status.conditions)
    if decided and not job.count(*LIVE, Stage.WITHDRAWN) and not job.unsettled:
        succeeded = decided.type == conditions.WILL_SUCCEED
        status.phase = JobPhase.SUCCEEDED if succeeded else JobPhase.FAILED
        status.completion_time, status.swept = stamp(now), job.layout is None
        kind = conditions.COMPLETE if succeeded else conditions.FAILED
        conditions.set_condition(status.conditions, kind, decided.reason, decided.message, now)
        job.notices.append(Notice(decided.reason, decided.message, warning=not succeeded))
        job.changes.check_workload = True
    elif job.suspended and not (decided or job.holding or job.warm or job.unsettled):
        status.phase = JobPhase.SUSPENDED
        if not conditions.holding(status.conditions, conditions.SUSPENDED):
            notice = Notice("Suspended", "it holds no pods")
            conditions.set_condition(status.conditions, conditions.SUSPENDED, *notice[:2], now)
            job.notices.append(notice)
    elif status.phase is not JobPhase.RUNNING:
        runs = status.trials.running or job.count(Stage.SUCCEEDED, Stage.PAUSED, Stage.FAILED)
        status.phase = JobPhase.RUNNING if runs else JobPhase.PENDING
        if runs and not job.suspended:
            job.notices.append(Notice("Started", "its trials have begun to run"))


def _note(job: Job) -> str | None:
    notes, fit = [job.shape.note] if job.shape and job.shape.note else [], job.status.fits_at_once
    if job.scheduler.takes_turns:
        room = min(job.spec.parallelism or job.total, job.total if fit is None else fit)
        if 0 < room < job.total or (job.holding and job.explain_wait and job.is_crowded):
            notes.append(
                f"The population of {job.total} is larger than the room, so it takes turns at each interval."
            )
    return " ".join(notes) or None
