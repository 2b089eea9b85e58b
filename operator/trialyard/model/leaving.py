"""Why a trial gives up its pods before its program ends: the cluster takes them, or an order comes."""

from dataclasses import replace

from trialyard.api.reasons import TrialReason
from trialyard.api.status import TrialPhase
from trialyard.model import attempts, usage
from trialyard.model.events import Then, TrialEvent
from trialyard.model.trial import Outcome, Trial

DELETED = Outcome(TrialPhase.STOPPED, TrialReason.DELETED, "its TrialGroup was deleted")


class Interrupted(TrialEvent):
    """A pod was deleted or evicted, or its node was lost."""

    message: str

    def change(self, trial: Trial, now: float) -> None:
        attempts.try_again(trial, TrialReason.INTERRUPTED, self.message, now)


class Preempted(TrialEvent):
    """Its room is taken back."""

    message: str
    grace: int

    def change(self, trial: Trial, now: float) -> None:
        usage.count_preemption(trial)
        attempts.try_again(trial, TrialReason.PREEMPTED, self.message, now, self.grace)


class Shrunk(TrialEvent):
    """An elastic trial goes on without a pod."""

    pod: str
    message: str
    refused_by: str | None = None
    # Set where the room is taken back.
    grace: int | None = None

    def applies(self) -> bool:
        return any(member.name == self.pod for member in self.trial.status.pods)

    def change(self, trial: Trial, now: float) -> None:
        attempt, workload = trial.attempt, trial.workload
        assert attempt
        attempts.note_refusal(trial, self.refused_by, self.message)
        if self.grace is not None:
            usage.count_preemption(trial)
        attempts.set_members(trial, [member for member in trial.status.pods if member.name != self.pod])
        # It stays claimed, so that it can report a last checkpoint.
        attempt.uncreated.discard(self.pod)
        attempt.dropped[self.pod] = self.grace
        if slot := attempt.slots.pop(self.pod, None):
            workload.changes.released.append(slot)
        trial.notify("Shrunk", f"it goes on without pod {self.pod}: {self.message}")


class Stopped(TrialEvent):
    """It was stopped or deleted, or its job ends. This overrides any plan to go on."""

    outcome: Outcome

    def applies(self) -> bool:
        leaving = self.trial.status.leaving
        return not (leaving and leaving.phase.ended)

    def change(self, trial: Trial, now: float) -> None:
        leaving = trial.status.leaving
        attempts.leave(trial, replace(self.outcome, restart=bool(leaving and leaving.restart)), now)


class StopRequested(TrialEvent):
    """`spec.stop` was set. `Stopped` follows, unless its program has ended."""

    def change(self, trial: Trial, now: float) -> None:
        trial.stop_requested = True


class Deleted(TrialEvent):
    """Its TrialGroup was deleted. What it has reported still counts."""

    def applies(self) -> bool:
        return not self.trial.deleted

    def change(self, trial: Trial, now: float) -> Then:
        trial.deleted = True
        yield Stopped(trial, DELETED)


class Suspended(TrialEvent):
    """Its job is suspended."""

    def applies(self) -> bool:
        return self.trial.has_begun

    def change(self, trial: Trial, now: float) -> None:
        trial.backoff_until = None
        attempts.leave(trial, Outcome(TrialPhase.PAUSED, TrialReason.SUSPENDED, "its job is suspended"), now)


class Resumed(TrialEvent):
    """Its job is suspended no longer."""

    def applies(self) -> bool:
        return not self.trial.paused_by_rule

    def change(self, trial: Trial, now: float) -> None:
        outcome = Outcome(TrialPhase.PENDING, TrialReason.RESUMED, "its job was resumed")
        attempts.take_outcome(trial, outcome, now)
