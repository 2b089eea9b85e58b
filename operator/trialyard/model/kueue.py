"""Trials under Kueue: each gets a Workload, is placed once that is admitted, and gives the quota back."""

from dataclasses import replace
from enum import Enum, auto

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.reasons import TrialReason, WaitReason
from trialyard.api.status import TrialPhase, Waiting
from trialyard.manifests.kueue import request_hash
from trialyard.model import attempts, usage
from trialyard.model.clock import Clock
from trialyard.model.events import Then, TrialEvent, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.kueue_view import KueueView
from trialyard.model.trial import ACTIVE, HOLDING, WAITING, Outcome, Stage, Trial
from trialyard.model.warm_pods import PodRetired
from trialyard.model.workload import Workload
from trialyard.placement.assigned import Assigned

# The most trials of a job that are given a Workload before they are placed. Fewer where choosing a
# trial early means choosing it on fewer results.
MOST_IN_LINE, _MOST_CHOSEN_EARLY = 8, 1
# Beyond its grace period: a pod on a partitioned node never goes.
_POD_PATIENCE = 10.0
_LOOK_AGAIN = 0.25
_LONGEST_MESSAGE = 1000


class Step(Enum):
    """What is to be written to a trial's Workload."""

    CREATE = auto()
    MARK_READY = auto()
    REQUEUE = auto()
    FINISH = auto()
    DELETE = auto()


class QueueRead(WorkloadEvent):
    """The labels of the job or lone TrialGroup were seen, perhaps as they were before."""

    labels: Json

    def change(self, workload: Workload, now: float) -> Then:
        queue, priority = (
            self.labels.get(names.QUEUE_LABEL, ""),
            self.labels.get(names.QUEUE_PRIORITY_LABEL, ""),
        )
        if (queue, priority) == (workload.definition.queue, workload.definition.queue_priority):
            return
        workload.definition = replace(workload.definition, queue=queue, queue_priority=priority)
        workload.reuses_pods &= not queue
        workload.kueue.uncounted.clear()
        workload.shape_version, workload.changes.check_workload = None, True
        workload.changes.moved += workload.among(*WAITING, *HOLDING)
        yield from map(LeftLine, list(workload.kueue.waits))
        if queue and isinstance(workload, Job):
            workload.uses_sdk = False
            yield from map(PodRetired, list(workload.warm))


class LinedUp(TrialEvent):
    """Under Kueue: it is among the next to start, so it gets a Workload."""

    def change(self, trial: Trial, now: float) -> None:
        trial.workload.kueue.waits[trial] = None
        trial.workload.changes.check_workload = True


class ResumedInLine(TrialEvent):
    """Under Kueue: the tuning rule resumes it, so it waits to be admitted."""

    def change(self, trial: Trial, now: float) -> Then:
        attempts.take_outcome(trial, Outcome(TrialPhase.PENDING, TrialReason.PROMOTED), now)
        yield LinedUp(trial)


class LeftLine(TrialEvent):
    """Under Kueue: it is no longer among the next to start."""

    def change(self, trial: Trial, now: float) -> None:
        trial.workload.kueue.waits.pop(trial, None)
        trial.workload.kueue.admitted.pop(trial, None)


class NotAdmitted(TrialEvent):
    """Kueue holds it back, or gives another reason for that."""

    wait: Waiting

    def applies(self) -> bool:
        return self.trial.workload.kueue.waits.get(self.trial, self.wait) != self.wait

    def change(self, trial: Trial, now: float) -> None:
        line, changes = trial.workload.kueue, trial.workload.changes
        line.waits[trial], changes.check_workload = self.wait, True
        changes.plan |= line.admitted.pop(trial, None) is not None


class Admitted(TrialEvent):
    """Kueue has admitted it, so it can be placed on the nodes of its flavors."""

    assigned: Assigned

    def applies(self) -> bool:
        line = self.trial.workload.kueue
        wanted = self.trial in line.waits or self.trial.stage in HOLDING
        return wanted and line.admitted.get(self.trial) != self.assigned

    def change(self, trial: Trial, now: float) -> None:
        line, changes = trial.workload.kueue, trial.workload.changes
        line.admitted[trial], changes.plan, changes.check_workload = self.assigned, True, True
        if trial in line.waits:
            line.waits[trial] = None


class Evicted(TrialEvent):
    """Kueue takes its quota back. It has time to save, and spends no retry."""

    message: str

    def change(self, trial: Trial, now: float) -> None:
        usage.count_preemption(trial)
        attempts.try_again(trial, TrialReason.PREEMPTED, self.message, now)


class Uncounted(TrialEvent):
    """It has pods but no quota in Kueue, or that is so no longer."""

    now_so: bool

    def applies(self) -> bool:
        return (self.trial in self.trial.workload.kueue.uncounted) != self.now_so

    def change(self, trial: Trial, now: float) -> None:
        trial.workload.kueue.uncounted ^= {trial}
        trial.workload.changes.plan = True


def concerned(workload: Workload) -> list[Trial]:
    """The trials whose Workload is to be looked at again once a shape is found."""
    return [*workload.kueue.waits, *workload.among(*HOLDING)] if workload.definition.queue else []


def line_up(workload: Workload, now: float) -> Then:
    """Keeps a few trials in line, however many wait."""
    line = workload.kueue.waits
    if not workload.definition.queue:
        return
    wanted, most = workload.waiting(), MOST_IN_LINE
    if isinstance(workload, Job) and (workload.search.adaptive or workload.scheduler.needs_checkpoints):
        most = _MOST_CHOSEN_EARLY
    yield from map(LeftLine, list(line)[wanted:])
    for _ in range(min(wanted, max(most, workload.together())) - len(line)):
        varied = (each for each in workload.varied if each.stage is Stage.QUEUED and each not in line)
        if (trial := next(varied, None) or workload.take_next(now)) is None:
            return
        yield ResumedInLine(trial) if trial.stage is Stage.PAUSED else LinedUp(trial)


def due(trial: Trial, view: KueueView | None, clock: Clock, trouble: Waiting | None) -> Then:
    """`trouble` says why it has no Workload. Each event is to be applied before the next is asked for."""
    workload, line = trial.workload, trial.workload.kueue.waits
    queue = workload.definition.queue
    if not queue:
        return
    if trial.stage in ACTIVE and not (view and view.admitted):
        if view and view.holds("Evicted"):
            yield Evicted(trial, f"evicted by Kueue: {view.message('Evicted')}")
        else:
            yield Evicted(trial, f"it has no admitted Workload in Kueue's queue {queue}")
    yield Uncounted(trial, not (view and view.granted) and _has_pods(trial, clock))
    # One that was evicted, or was in line before a restart, keeps its place in Kueue's queue.
    if view and _is_current(trial, view) and trial not in line and len(line) < workload.waiting():
        yield LinedUp(trial)
    if not may_run(trial, view, clock):
        why = view.why_waiting() if view and not view.admitted else ""
        message = f"waiting for Kueue's queue {queue}" + (f": {why}" if why else "")
        yield NotAdmitted(
            trial, trouble or Waiting(reason=WaitReason.QUEUED, message=message[:_LONGEST_MESSAGE])
        )


def may_run(trial: Trial, view: KueueView | None, clock: Clock) -> bool:
    """Whether its Workload is admitted, for what the trial needs now."""
    shape = trial.workload.asked_shape(trial)
    if not (view and view.admitted and shape and trial.workload.definition.queue):
        return False
    if trial.stage in HOLDING:
        return bool(view.size.get("cut", len(shape.cuts)) < len(shape.cuts))
    in_line = trial in trial.workload.kueue.waits
    return in_line and view.active and _is_current(trial, view) and not _has_pods(trial, clock)


def next_step(trial: Trial, view: KueueView | None, clock: Clock) -> Step | None:
    workload = trial.workload
    in_line = trial in workload.kueue.waits
    if view is None:
        return Step.CREATE if in_line and trial.uid and workload.asked_shape(trial) else None
    if trial.stage in HOLDING:
        ready = trial.stage is Stage.RUNNING and view.admitted and not view.holds("PodsReady")
        return Step.MARK_READY if ready else None
    # Quota goes back only when the status that says why is stored, and the pods are gone.
    if not (trial.settled or workload.gone or workload.gives_up_idle_pods):
        clock.passed(clock.now + _LOOK_AGAIN)
        return None
    if _has_pods(trial, clock):
        return None
    if trial.status.phase.ended:
        return None if view.holds("Finished") else Step.FINISH
    if not (_is_current(trial, view) and (in_line or trial.stage is Stage.BACKING_OFF)):
        return Step.DELETE
    return Step.REQUEUE if view.granted and view.holds("Evicted") else None


def _is_current(trial: Trial, view: KueueView) -> bool:
    """An admission is good for one attempt that runs: the next queues anew, behind others."""
    workload = trial.workload
    shape = workload.asked_shape(trial)
    if view.holds("Finished") or (view.holds("PodsReady") and not view.holds("Evicted")):
        return False
    return shape is None or view.size.get("of") == request_hash(workload.definition, shape)


def _has_pods(trial: Trial, clock: Clock) -> bool:
    """They are found by name, since after a restart no trial claims the pods that are on their way out."""
    workload, status = trial.workload, trial.status
    if trial.attempt:
        return True
    prefix = attempts.pod_prefix(trial)
    for name in (prefix, *(f"{prefix}-{number}" for number in range(status.pods_created))):
        pod = workload.pods.get((workload.namespace, name))
        if pod is None or pod.gone or (pod.view and pod.view.ended_at):
            continue
        if not clock.passed(trial.queued_at + (pod.view.grace if pod.view else 0) + _POD_PATIENCE):
            clock.passed(clock.now + _LOOK_AGAIN)
            return True
    return False
