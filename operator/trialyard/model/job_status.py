"""A job's own status: its phase, its counts and its conditions."""

from trialyard.api.status import JobPhase, Run, TrialCounts, TrialPhase
from trialyard.api.times import stamp
from trialyard.manifests.launch import is_group
from trialyard.model import conditions, endings, record, silence, swept, waits, warnings
from trialyard.model.events import JobEvent, Then
from trialyard.model.job import Job
from trialyard.model.trial import ENDED, LIVE, Notice, Stage, Trial
from trialyard.model.workload import Workload


class StatusRefreshed(JobEvent):
    """The status is about to be written."""

    def change(self, job: Job, now: float) -> Then:
        status, done = job.status, job.count(*ENDED)
        status.id, status.observed_uid = job.definition.id, job.uid
        if (done, len(job.unsettled)) != job.record_of:
            record.update(job)
            job.record_of = done, len(job.unsettled)
        # A finished job's result stands as it is, whatever becomes of its TrialGroups.
        if job.finished:
            return
        status.trials, status.done, status.fits_at_once = trial_counts(job), done, job.room_for
        status.waiting = job.wait_shown if status.trials.pending or job.is_unwritable else None
        status.best = record.winner(job)
        if job.spec.max_total_steps:
            record.count_steps(job)
        while (trial := job.trials.get(status.drawn)) and _has_been_drawn(trial):
            status.drawn += 1
        yield from warnings.while_running(job)
        yield endings.Finished()
        if not job.finished:
            _update_phase(job, now)
            status.note = _note(job)


class JobStarted(JobEvent):
    """Applies whenever the job begins, or its total or its suspension has changed."""

    def change(self, job: Job, now: float) -> None:
        status = job.status
        status.start_time, status.total = status.start_time or stamp(now), endings.total(job)
        if job.suspended == job.was_suspended:
            return
        job.was_suspended = job.suspended
        job.changes.moved += job.among(*LIVE)
        if not job.suspended:
            since = conditions.holding(status.conditions, conditions.SUSPENDED)
            ended = since.last_transition_time if since else stamp(now)
            endings.begin_run(job, Run(start_time=status.start_time, completion_time=ended), now)
            conditions.set_condition(status.conditions, conditions.SUSPENDED, "Resumed", "", now, holds=False)
            job.notices.append(Notice("Resumed", "its trials go on from their checkpoints"))


class Swept(JobEvent):
    """A finished job has no checkpoints left to remove."""

    def change(self, job: Job, now: float) -> None:
        job.status.swept = job.finished
        swept.forget(job)


def _has_been_drawn(trial: Trial) -> bool:
    return bool(trial.deleted or (trial.uid and trial.has_begun)) and not trial.is_rerun


def trial_counts(workload: Workload) -> TrialCounts:
    # A paused trial that free room would resume counts as pending.
    waiting = workload.waiting()
    promotable = min(workload.promotable, max(0, waiting - workload.count(Stage.QUEUED)))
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
    if job.suspended and not (decided or job.holding or job.warm or job.unsettled):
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
    if is_group(job.definition) and (
        held := next((t for t in job.among(Stage.RUNNING) if t.status.message and not t.status.reason), None)
    ):
        notes.append(f"{held.name}: {held.status.message}.")
    return " ".join([*notes, *silence.note(job)]) or None
