"""What an operator finds when it starts: stored statuses, and the pods that exist."""

from trialyard.api.base import Params
from trialyard.api.objective import Objective
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Member, Result, TrialGroupStatus, TrialPhase
from trialyard.api.times import epoch
from trialyard.model import attempts, conditions, identity, record, swept, writes
from trialyard.model.added_points import PointsAdded
from trialyard.model.confirming import SearchResumed
from trialyard.model.events import Then, TrialEvent, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.pods import Pod
from trialyard.model.ranking import result_of
from trialyard.model.trial import ENDED, HOLDING, Attempt, Outcome, Stage, Trial
from trialyard.model.warm_pods import HandedOver
from trialyard.model.workload import Workload

# A lone TrialGroup does not record its clean-up, so a recent one is cleaned up again.
_CLEAN_AGAIN_WITHIN = 3600.0


class TrialLoaded(WorkloadEvent):
    trial: Trial
    params: Params

    def change(self, workload: Workload, now: float) -> None:
        trial, status = self.trial, self.trial.status
        status.params = self.params
        _migrate(status, workload.objective)
        last_ended = status.attempts[-1].ended_at if status.attempts else None
        trial.queued_at = epoch(last_ended) if last_ended else workload.created
        trial.stored = writes.snapshot(trial, 0)
        workload.note_borrowed(trial)
        workload.add(trial)
        writes.shed_detail(trial)


def _migrate(status: TrialGroupStatus, objective: Objective | None) -> None:
    """Release 0.1 stored less."""
    if status.leaving and status.leaving.reason == TrialReason.EXPLOIT:
        status.leaving.restart = True
    if status.total_steps is None and status.reports:
        status.total_steps = status.step
    if status.sdk and not status.cursor.sequence:
        status.cursor.reported = False
    if objective and status.value is not None and result_of(status) is None:
        step, saved = status.step or 0, status.checkpoint
        status.last = Result(
            step=step, value=status.value, metrics=status.metrics or None, exploits=status.exploits
        )
        status.last.checkpoint = saved if saved and saved.step == step else None


class AllLoaded(WorkloadEvent):
    """Every TrialGroup and pod has been listed."""

    def change(self, workload: Workload, now: float) -> Then:
        workload.loaded = workload.changes.check_workload = True
        tidy = False
        if isinstance(workload, Job):
            yield from _load_job(workload)
        else:
            alone = workload.trials[0]
            if workload.restored_result:
                yield FoundInRecord(alone, workload.restored_result)
            workload.without_room_since, ended = alone.queued_at, alone.status.completion_time
            tidy = ended is not None and epoch(ended) < now - _CLEAN_AGAIN_WITHIN
        trials = list(workload.trials.values())
        for trial in trials:
            pod = workload.pods.get((workload.namespace, f"{trial.name}-1"))
            if trial.is_stored_ahead and pod and pod.view and pod.view.owner == workload.uid:
                yield FirstPodFound(trial, pod)
            if trial.stage in HOLDING:
                created = any((workload.namespace, each.name) in workload.pods for each in trial.status.pods)
                yield PodsFound(trial) if created or trial.stage is not Stage.STARTING else NoPodFound(trial)
            if trial.has_begun and not tidy:
                workload.note_untidy(trial)
        for successor in filter(None, (trial.status.successor for trial in trials)):
            if (next_trial := workload.trial_named(successor.trial)) and next_trial.is_stored_ahead:
                pod = workload.pods.get((workload.namespace, successor.pod))
                yield HandedOver(next_trial, pod) if pod and pod.view else HandedPodLost(next_trial)


class FirstPodFound(TrialEvent):
    """After a restart: it has no status, but its first pod exists."""

    pod: Pod

    def change(self, trial: Trial, now: float) -> None:
        assert self.pod.view
        attempts.begin(trial, now)
        attempts.set_members(trial, [Member(name=self.pod.name, node=self.pod.view.planned_node)])
        trial.status.pods_created = 1


class PodsFound(TrialEvent):
    """After a restart: it claims the pods that its status names."""

    def change(self, trial: Trial, now: float) -> None:
        status = trial.status
        attempt = trial.attempt = Attempt(known_since=now, heard_at=now, has_service=True)
        for member in status.pods:
            # A missing pod is claimed too: the last operator's request for it may still land.
            pod = attempts.claim(trial, member.name)
            pod.gone, attempt.created_at[member.name] = pod.view is None, now
            if pod.view and pod.view.owner != trial.workload.uid:
                # Restored from a backup, it would train from where it first began.
                attempt.dropped[member.name] = None
        attempt.needs_labels = status.sdk and trial.workload.reuses_pods and not status.pods_created


class NoPodFound(TrialEvent):
    """After a restart: the attempt was stored but none of its pods was created, so it was none."""

    def change(self, trial: Trial, now: float) -> None:
        attempts.end(trial, Outcome(TrialPhase.PENDING, ""), now)
        trial.status.attempt -= 1
        trial.status.attempts.pop()


class HandedPodLost(TrialEvent):
    """After a restart: the pod that was handed over to it is gone."""

    def change(self, trial: Trial, now: float) -> None:
        trial.status.attempt = 1


class FoundInRecord(TrialEvent):
    """After a restore: its TrialGroup came back with no status, but how it ended is known."""

    status: TrialGroupStatus

    def change(self, trial: Trial, now: float) -> None:
        self.status.params, trial.status, trial.recorded = (
            self.status.params or trial.status.params,
            self.status,
            True,
        )
        message = "it had ended before it was restored, and its own status was not"
        attempts.take_outcome(
            trial, Outcome(self.status.phase, self.status.reason or "Restored", message), now
        )
        trial.notices = ()
        trial.workload.note_borrowed(trial)


def _load_job(job: Job) -> Then:
    status, known = job.status, record.recorded(job)
    restored = identity.is_new_object(status.id, status.observed_uid, job.uid)
    all_ended = job.finished or job.status_lost
    for trial in list(job.among(Stage.QUEUED)):
        was = known.get(trial.index) or TrialGroupStatus()
        had_ended = was.phase.ended or (job.finished and trial.index < status.drawn)
        if not trial.has_begun and (job.status_lost or (had_ended and (restored or job.finished))):
            was.phase = was.phase if was.phase.ended else TrialPhase.STOPPED
            yield FoundInRecord(trial, was)
    # A backup lacks the TrialGroups that were made while it was taken. Those trials run; deleted ones do not.
    for index in {*range(0 if restored and not all_ended else status.drawn), *known} - job.trials.keys():
        gone = job.blank_trial(index)
        gone.status, gone.deleted = known.get(index) or gone.status, True
        gone.recorded = gone.status.phase.ended
        if not gone.recorded:
            gone.status.phase, gone.status.reason = TrialPhase.STOPPED, TrialReason.DELETED
        if gone.recorded or all_ended or not restored:
            job.note_borrowed(gone)
            job.add(gone)
    if restored and not job.finished:
        status.drawn = 0
    swept.forget(job)
    record.recover_steps(job, restored)
    job.plan_reruns(len(job.points))
    if status.observed_generation != job.generation:
        yield SearchResumed()
    job.failure_limit.recount(job.among(*ENDED))
    job.has_begun = any(trial.has_begun for trial in job.trials.values())
    job.was_suspended = job.suspended or bool(conditions.holding(status.conditions, conditions.SUSPENDED))
    job.wait_shown, job.without_room_since = status.waiting, None
    yield PointsAdded()
    yield writes.JobWritten(conditions.decided_end(status.conditions))
