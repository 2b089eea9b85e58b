"""The one answer to why a workload's trials wait, and when to tell it."""

from collections import Counter

from trialyard.api.reasons import WaitReason
from trialyard.api.status import TrialPhase, Waiting
from trialyard.model.attempts import ORDINARY_START
from trialyard.model.clock import Clock
from trialyard.model.events import Then, TrialEvent, WorkloadEvent
from trialyard.model.trial import Notice, Stage, Trial
from trialyard.model.wait_meaning import same_meaning
from trialyard.model.workload import Workload

# A new message under the same reason can wait, and one that only has slightly other amounts can wait long.
_REWORD_SECONDS, _REFRESH_SECONDS = 2.0, 300.0
_REWORD_PER_TRIAL_SECONDS = 0.2
# A trial that is between two turns is not told why it waits.
_BRIEF_WAIT_SECONDS = 2.0
_REPEAT_EVENT_SECONDS = 600.0


def wait_for_room(workload: Workload) -> Waiting | None:
    if not (workload.waiting() or workload.is_unwritable):
        return None
    answers = (
        workload.shapes.get(each) for trial, each in workload.varied.items() if trial.stage is Stage.QUEUED
    )
    refusal = workload.refusal or next((each for each in answers if isinstance(each, Waiting)), None)
    return refusal or (workload.explain_wait() if workload.explain_wait else workload.kueue.wait)


def placed_but_pending(workload: Workload) -> list[Trial]:
    return [*workload.among(Stage.BACKING_OFF, Stage.STARTING), *workload.leaving_in(TrialPhase.PENDING)]


def counts_by_reason(workload: Workload) -> Counter[str]:
    counts = Counter(trial.status.reason or "" for trial in placed_but_pending(workload))
    if for_room := wait_for_room(workload):
        counts[for_room.reason] += workload.waiting()
    return counts


def due(workload: Workload, clock: Clock) -> Then:
    shown, for_room = workload.wait_shown, wait_for_room(workload)
    counted_alike = workload.wait_shown_for == (workload.waiting(), workload.holding)
    reworded = shown and for_room and counted_alike and for_room != shown and same_meaning(shown, for_room)
    if reworded and not clock.passed(workload.wait_shown_at + _REFRESH_SECONDS):
        for_room = shown
    wait = _main_wait(workload, for_room)
    same_reason = wait and shown and wait.reason is shown.reason
    changed = wait != shown or (wait and not counted_alike)
    if changed and (not same_reason or clock.passed(workload.wait_shown_at + _REWORD_SECONDS)):
        yield WaitChanged(wait, for_room)
    if for_room is None:
        return
    in_job = bool(workload.definition.job_name)
    spacing = max(_REWORD_SECONDS, _REWORD_PER_TRIAL_SECONDS * workload.count(Stage.QUEUED))
    for trial in list(workload.stages[Stage.QUEUED]):
        own = (None if workload.refusal else workload.kueue.waits.get(trial)) or for_room
        own = for_room if for_room.message.startswith(own.message) else own
        told = Waits(trial, own) if in_job else WaitsAlone(trial, own)
        if trial.status.reason == own.reason:
            when = trial.stored.at + spacing
        else:
            when = max(trial.queued_at, trial.drawn_at) + _BRIEF_WAIT_SECONDS * in_job
        if trial.uid and told.applies() and clock.passed(when):
            yield told


def _main_wait(workload: Workload, for_room: Waiting | None) -> Waiting | None:
    """A start that goes wrong comes first: it is what the user can mend."""
    placed = placed_but_pending(workload)
    for trial in placed:
        status = trial.status
        if status.message != ORDINARY_START:
            reason = (
                WaitReason(status.reason or "")
                if status.reason in tuple(WaitReason)
                else WaitReason.UNAVAILABLE
            )
            return Waiting(reason=reason, message=f"{trial.name}: {status.message}")
    if for_room is None and placed:
        subject = "1 trial is" if len(placed) == 1 else f"{len(placed)} trials are"
        return Waiting(reason=WaitReason.STARTING, message=f"{subject} placed and starting")
    return for_room


class WaitChanged(WorkloadEvent):
    wait: Waiting | None
    for_room: Waiting | None

    def change(self, workload: Workload, now: float) -> None:
        shown, wait = workload.wait_shown, self.for_room
        workload.wait_shown, workload.wait_shown_at = self.wait, now
        workload.wait_shown_for = workload.waiting(), workload.holding
        if wait is None or (shown and shown.reason is wait.reason):
            return
        if now - workload.announced_at.get(wait.reason, 0) > _REPEAT_EVENT_SECONDS:
            workload.announced_at[wait.reason] = now
            ordinary = wait.reason in (WaitReason.CLUSTER_BUSY, WaitReason.QUEUED)
            workload.notices.append(Notice(wait.reason, wait.message, warning=not ordinary))


class Waits(TrialEvent):
    """The reason why it waits for room has changed."""

    wait: Waiting

    def applies(self) -> bool:
        return (self.trial.status.reason, self.trial.status.message) != (self.wait.reason, self.wait.message)

    def change(self, trial: Trial, now: float) -> None:
        trial.status.reason, trial.status.message = self.wait.reason, self.wait.message


class WaitsAlone(Waits):
    """The same for a lone TrialGroup, which has no job to show it."""

    def applies(self) -> bool:
        return self.trial.status.waiting != self.wait

    def change(self, trial: Trial, now: float) -> None:
        super().change(trial, now)
        trial.status.waiting = self.wait


class ShownAhead(TrialEvent):
    """It was stored ahead of time, and has waited for a few seconds."""

    def change(self, trial: Trial, now: float) -> None:
        trial.status.message = "stored ahead of time, for the next pod of its job that comes free"
