"""A trial is drawn, is given room, and starts."""

from trialyard.api.base import Params
from trialyard.api.reasons import TrialReason, WaitReason
from trialyard.api.status import Successor
from trialyard.manifests.launch import is_group
from trialyard.model import attempts
from trialyard.model.events import Then, TrialEvent, WorkloadEvent
from trialyard.model.pods import Pod
from trialyard.model.trial import Stage, Trial
from trialyard.model.verdicts import Decided
from trialyard.model.warm_pods import HandedOver, PlacedInWarmPod, SuccessorNamed
from trialyard.model.workload import Workload
from trialyard.placement.shape import Shape, Slot
from trialyard.tuning.schedulers.base import Decision, Verdict


class RoomGiven(WorkloadEvent):
    """The plan has room for one more trial: booked slots, or one of the workload's warm pods."""

    slots: tuple[Slot, ...] = ()
    pod: Pod | None = None
    # None is the template's.
    shape: Shape | None = None

    def change(self, workload: Workload, now: float) -> Then:
        if workload.definition.queue:
            if self.shape and (admitted := workload.kueue.next_of(self.shape)):
                # The next in line need not wait for its job's next pass.
                workload.changes.check_workload = True
                yield Placed(admitted, self.slots)
            return
        _, last, paused = workload.warm[self.pod] if self.pod else (0, None, False)
        if workload.never_fit and not workload.waiting():
            # Nodes have come for a shape that was not counted against `parallelism`.
            return
        back = last and paused and last.stage is Stage.QUEUED and workload.has_shape(last, self.shape)
        trial = last if back else workload.take_next(now, self.shape)
        assert trial, "the plan has more starts than were asked for"
        if not workload.has_shape(trial, self.shape):
            # It has other memory, so it waits for room of its own size.
            if trial.stage is Stage.PAUSED:
                yield Decided(trial, Verdict(Decision.RESUME, TrialReason.PROMOTED))
        elif self.pod is None:
            implied = trial.uid is None and not is_group(workload.definition)
            yield FirstPlaced(trial, self.slots) if implied else Placed(trial, self.slots)
        elif last and last.status.phase.ended and not last.settled and trial.is_stored_ahead:
            yield SuccessorNamed(last, Successor(trial=trial.name, pod=self.pod.name))
            yield HandedOver(trial, self.pod)
        else:
            yield PlacedInWarmPod(trial, self.pod)


class Placed(TrialEvent):
    """Room was booked for it."""

    slots: tuple[Slot, ...]

    def change(self, trial: Trial, now: float) -> None:
        attempts.begin(trial, now)
        attempts.add_pods(trial, self.slots)


class FirstPlaced(Placed):
    """A new trial of one pod was placed. Its TrialGroup and that pod's known name imply it."""


class ParamsDrawn(TrialEvent):
    """The search chose its parameters."""

    params: Params

    def change(self, trial: Trial, now: float) -> None:
        trial.status.params = self.params


class GroupCreated(TrialEvent):
    """Its TrialGroup exists."""

    uid: str

    def change(self, trial: Trial, now: float) -> None:
        trial.uid = self.uid


class PodCreated(TrialEvent):
    """The API server took one of its pods."""

    pod: str

    def applies(self) -> bool:
        return self.trial.attempt is not None and self.pod in self.trial.attempt.pods

    def change(self, trial: Trial, now: float) -> None:
        assert trial.attempt
        trial.attempt.uncreated.discard(self.pod)
        trial.attempt.created_at.setdefault(self.pod, now)


class StartDelayed(TrialEvent):
    """A pod is in trouble, such as an image that cannot be pulled, or is so no longer."""

    trouble: str | None
    # It waits behind a scheduling gate, which is no trouble of its own.
    gated: bool = False

    def applies(self) -> bool:
        return self.trial.status.message != (self.trouble or attempts.ORDINARY_START)

    def change(self, trial: Trial, now: float) -> None:
        assert trial.attempt
        trial.status.message = self.trouble or attempts.ORDINARY_START
        trial.status.reason = WaitReason.QUEUED if self.gated else WaitReason.STARTING
        if self.trouble and not (self.gated or trial.attempt.trouble_announced):
            trial.attempt.trouble_announced = True
            trial.notify(trial.status.reason or "", self.trouble, warning=True)


class Started(TrialEvent):
    """All its pods have started."""

    def change(self, trial: Trial, now: float) -> None:
        attempts.mark_running(trial, now)


class EndDelayed(TrialEvent):
    """Rank 0 has exited, and these pods have not."""

    pods: list[str]

    def applies(self) -> bool:
        return bool(self.pods) and self.trial.status.message != self._message()

    def change(self, trial: Trial, now: float) -> None:
        trial.status.message = self._message()

    def _message(self) -> str:
        others = f" and {len(self.pods) - 1} more" if self.pods[1:] else ""
        return f"rank 0 has exited; it waits for pod {self.pods[0]}{others} to end"


class BackedOff(TrialEvent):
    """Its pause after a failed start is over."""

    def change(self, trial: Trial, now: float) -> None:
        trial.backoff_until = None


class Grown(TrialEvent):
    """An elastic trial was given more pods."""

    slots: tuple[Slot, ...]

    def change(self, trial: Trial, now: float) -> None:
        assert trial.attempt
        trial.attempt.shape = trial.workload.shape_for(trial) or trial.attempt.shape
        attempts.add_pods(trial, self.slots)
        trial.notify("Grown", f"it grows to {len(trial.status.pods)} pods")
