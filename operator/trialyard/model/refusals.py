"""The API server refuses a workload's writes: a webhook, a quota or a size limit stands in the way.

The workload then books no room that it cannot use, and tries one write at a time, ever more seldom.
"""

from trialyard.api.status import JobPhase, TrialPhase, Waiting
from trialyard.model import attempts, conditions
from trialyard.model.changes import Store
from trialyard.model.clock import Clock
from trialyard.model.events import JobEvent, Then, TrialEvent, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.pods import Pod
from trialyard.model.trial import ACTIVE, HOLDING, Outcome, Stage, Trial
from trialyard.model.workload import STATUSES, Refusal, Workload, Write

TOO_LARGE = "StatusTooLarge"
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 8.0
# A refusal that comes back sooner goes on with the pause that it had.
_FORGOTTEN_SECONDS = 60.0
# How long pods that can do nothing until a status is stored may keep their room.
_IDLE_PATIENCE = 5.0
_IDLE_GRACE = 1


class Refused(WorkloadEvent):
    write: Write
    wait: Waiting

    def change(self, workload: Workload, now: float) -> None:
        workload.changes.check_workload = True
        if refusal := workload.refusals.get(self.write):
            refusal.wait, refusal.tries, refusal.retry_at = self.wait, None, now + workload.retry_pause
            return
        recent = now - workload.tried_again_at < _FORGOTTEN_SECONDS
        workload.retry_pause = workload.retry_pause if recent else _FIRST_PAUSE
        workload.refusals[self.write] = Refusal(self.wait, now, now + workload.retry_pause)
        _wake(workload, [trial for trial in workload.among(*ACTIVE) if cannot_start(trial)])


class Accepted(WorkloadEvent):
    write: Write

    def change(self, workload: Workload, now: float) -> None:
        if workload.refusals.pop(self.write, None):
            workload.changes.check_workload = workload.changes.plan = True
            workload.gives_up_idle_pods &= workload.is_unwritable
            _wake(workload, [trial for trial in workload.trials.values() if trial.unstored])


class TriedAgain(WorkloadEvent):
    write: Write

    def change(self, workload: Workload, now: float) -> Then:
        refusal, trials = workload.refusals[self.write], workload.trials.values()
        workload.retry_pause, workload.tried_again_at = min(2 * workload.retry_pause, _LONGEST_PAUSE), now
        refusal.retry_at, refusal.count = now + workload.retry_pause, refusal.count + 1
        if self.write is Write.GROUP:
            held_up = [trial for trial in workload.among(Stage.QUEUED) if trial.uid is None]
        elif self.write is Write.TRIAL_STATUS:
            held_up = [trial for trial in trials if trial.unstored and trial.uid and not trial.deleted]
        else:
            refusal.tries, workload.changes.check_workload = workload, True
            return
        if held_up:
            # In turn, since it may be only some of them that are refused.
            trial = refusal.tries = held_up[refusal.count % len(held_up)]
            _wake(workload, [trial])
        else:
            yield Accepted(self.write)


class IdlePodsGivenUp(WorkloadEvent):
    def change(self, workload: Workload, now: float) -> None:
        workload.gives_up_idle_pods = True
        _wake(workload, list(workload.unsettled))


class AdmissionTimed(WorkloadEvent):
    slow: bool

    def change(self, workload: Workload, now: float) -> None:
        workload.slow_admission, workload.changes.plan = self.slow, True


class Unplaced(TrialEvent):
    """Its TrialGroup or its pods cannot be created for now, so its room is given back, at no cost."""

    def applies(self) -> bool:
        return self.trial.uid is None or self.trial.awaits_pods

    def change(self, trial: Trial, now: float) -> None:
        status, attempt, queued_at = trial.status, trial.attempt, trial.queued_at
        assert attempt
        # There is nothing to delete, and the next attempt takes the same names.
        for pod in [attempt.pods.pop(name) for name in attempt.uncreated]:
            pod.trials.remove(trial)
            if not pod.trials:
                trial.workload.pods.pop((pod.namespace, pod.name), None)
        status.pods = []
        attempts.end(trial, Outcome(TrialPhase.PENDING, ""), now)
        status.attempt, trial.queued_at = status.attempt - 1, queued_at
        status.attempts.pop()
        status.nodes = status.attempts[-1].nodes if status.attempts else []


class StatusTooLarge(TrialEvent):
    """Its status is too large, and is stored without its detail. A trial that has not ended fails."""

    message: str

    def change(self, trial: Trial, now: float) -> None:
        trial.too_large, message = True, f"its status is too large to store: {self.message}"
        if trial.status.phase.ended:
            trial.notify(TOO_LARGE, message, warning=True)
        else:
            attempts.leave(trial, Outcome(TrialPhase.FAILED, TOO_LARGE, message), now)


class JobStatusTooLarge(JobEvent):
    """It cannot show its best, so it fails, even if it was about to succeed."""

    message: str

    def change(self, job: Job, now: float) -> None:
        status, message = job.status, f"its status is too large to store with its best trials: {self.message}"
        job.too_large = job.changes.check_workload = True
        status.conditions = conditions.without(
            status.conditions, conditions.WILL_SUCCEED, conditions.COMPLETE
        )
        conditions.set_condition(status.conditions, conditions.WILL_FAIL, TOO_LARGE, message, now)
        status.phase = JobPhase.RUNNING if job.finished else status.phase


def due(workload: Workload, clock: Clock) -> Then:
    for write, refusal in list(workload.refusals.items()):
        if write is Write.POD and workload.finished:
            yield Accepted(write)
        elif clock.passed(refusal.retry_at):
            yield TriedAgain(write)
            clock.passed(refusal.retry_at)
    since = min(
        (workload.refusals[each].since for each in STATUSES if each in workload.refusals), default=None
    )
    if since and not workload.gives_up_idle_pods and clock.passed(since + _IDLE_PATIENCE):
        yield IdlePodsGivenUp()


def cannot_start(trial: Trial) -> bool:
    refusals = trial.workload.refusals
    if trial.uid is None and Write.GROUP in refusals:
        return trial.stage in ACTIVE
    return bool(refusals.keys() - {Write.GROUP}) and trial.awaits_pods


def idle_pods(trial: Trial) -> list[tuple[Pod, int | None]]:
    """Those that only wait for its status to be stored, with their time to leave. An eviction is as safe."""
    status, attempt = trial.status, trial.attempt
    if trial.settled or not trial.workload.gives_up_idle_pods:
        return []
    pods: list[tuple[Pod, int | None]] = [(pod, _IDLE_GRACE) for pod in trial.released]
    if attempt and trial.stage in HOLDING:
        if status.sdk and trial.stored.position[:2] != (status.attempt, status.cursor.turn):
            pods += [(pod, _IDLE_GRACE) for pod in attempt.pods.values()]
        elif leaving := status.leaving:
            pods += [(pod, leaving.grace_seconds) for pod in attempt.pods.values()]
        pods += [(attempt.pods[name], grace) for name, grace in attempt.dropped.items()]
    return [(pod, grace) for pod, grace in pods if not pod.over]


def _wake(workload: Workload, trials: list[Trial]) -> None:
    workload.changes.trials.update(dict.fromkeys(trials, Store.FIRST))
