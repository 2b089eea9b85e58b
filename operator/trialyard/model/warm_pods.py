"""Warm pods: a finished trial's pod, kept for its job's next one, which is stored ahead of time."""

from trialyard.api.status import Member, Successor
from trialyard.api.units import seconds
from trialyard.model import attempts
from trialyard.model.clock import Clock
from trialyard.model.events import JobEvent, Then, TrialEvent, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.pods import Pod
from trialyard.model.trial import WAITING, Stage, Trial
from trialyard.model.workload import WarmPod, Workload

_MOST_STORED_AHEAD = 16


class PodIdle(JobEvent):
    pod: Pod
    last_trial: Trial | None = None

    def change(self, job: Job, now: float) -> None:
        last = self.last_trial
        self.pod.kept = job.changes.warm[self.pod] = True
        job.warm.setdefault(self.pod, WarmPod(now, last, last is not None and last.paused_by_rule))


class PodRetired(WorkloadEvent):
    pod: Pod
    # No trial waits for its room.
    unhurried: bool = False

    def change(self, workload: Workload, now: float) -> None:
        if workload.warm.pop(self.pod, None):
            self.pod.dismissed = self.unhurried
            workload.changes.warm[self.pod] = False


class DrawnAhead(JobEvent):
    def change(self, job: Job, now: float) -> None:
        if job.drawable and job.requests == job.requests_stored:
            job.draw(now)


class Withdrawn(TrialEvent):
    """It has never started, and its job no longer needs it."""

    def change(self, trial: Trial, now: float) -> None:
        trial.withdrawn = True


class Removed(JobEvent):
    """A withdrawn trial's TrialGroup is gone, so another trial can be drawn under its name."""

    trial: Trial

    def change(self, job: Job, now: float) -> None:
        if job.trials.get(self.trial.index) is self.trial and self.trial.withdrawn:
            job.remove(self.trial)
            job.changes.check_workload = True


def unneeded(job: Job) -> Then:
    for trial in list(job.among(*WAITING)):
        surplus = trial.index >= job.total and not trial.is_rerun
        if not trial.has_begun and (surplus or not job.starts_trials):
            yield Withdrawn(trial)


def due(job: Job, clock: Clock) -> Then:
    yield from unneeded(job)
    idle = list(job.warm.items())
    if job.starts_trials:
        # Paused trials that take turns all go on soon, however long the slowest takes.
        awaited = job.count(Stage.PAUSED) if job.scheduler.takes_turns else 0
        timeout = seconds(job.spec.warm_pods.idle_timeout)
        spare = idle[: max(0, len(idle) - max(job.spec.warm_pods.reserve, awaited))]
        idle = [(pod, warm) for pod, warm in spare if clock.passed(warm.since + timeout)]
    yield from (PodRetired(pod, unhurried=True) for pod, _ in idle)
    # Takes a write off each hand-over, where drawing a trial early cannot change what is drawn.
    if job.uses_sdk and job.starts_trials and not (job.search.adaptive or job.scheduler.needs_checkpoints):
        wanted = min(job.count(Stage.RUNNING), _MOST_STORED_AHEAD) - job.count(Stage.QUEUED)
        yield from (DrawnAhead() for _ in range(min(wanted, job.drawable)))


class PlacedInWarmPod(TrialEvent):
    """It was given a warm pod."""

    pod: Pod

    def change(self, trial: Trial, now: float) -> None:
        status, pod, attempt = trial.status, self.pod, attempts.begin(trial, now)
        assert pod.view and pod.view.node
        attempts.claim(trial, pod.name).kept = False
        trial.workload.warm.pop(pod, None)
        attempt.created_at[pod.name], attempt.needs_labels = now, True
        status.sdk, status.cursor.turn = True, 1
        attempts.set_members(trial, [Member(name=pod.name, node=pod.view.node)])
        attempts.mark_running(trial, now)


class HandedOver(PlacedInWarmPod):
    """It got the pod of a trial that has just ended. That trial's last status implies it."""


class SuccessorNamed(TrialEvent):
    """Its pod goes on to another trial."""

    successor: Successor

    def change(self, trial: Trial, now: float) -> None:
        trial.status.successor = self.successor
