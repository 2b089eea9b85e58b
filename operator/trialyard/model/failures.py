"""A trial's program or its start fails, and what that costs it: a retry, or the trial."""

from trialyard.api.reasons import TrialReason, WaitReason
from trialyard.api.status import TrialPhase, Waiting
from trialyard.model import attempts, conditions, memory
from trialyard.model.events import Then, TrialEvent
from trialyard.model.pods import Pod
from trialyard.model.ranking import result_of
from trialyard.model.refusals import Refused
from trialyard.model.starting import Started
from trialyard.model.trial import Outcome, Trial
from trialyard.model.warnings import VALUE_LOST, Warned
from trialyard.model.workload import Write

MOST_FAILED_STARTS = 3
_MESSAGE_TAIL_LINES = 8
# Removing old checkpoints may make room, so a failed save gets these even with no `retries`.
_STORAGE_RETRIES = 2
_VOLUME_ERRORS = ("No space left on device", "Disk quota exceeded")


class Failed(TrialEvent):
    """The program failed. That spends a retry."""

    reason: str
    message: str
    pod: Pod | None = None
    # Trying again would change nothing.
    final: bool = False
    # Of that pod. The controller fetches it.
    log_tail: str | None = None

    def change(self, trial: Trial, now: float) -> Then:
        status, attempt, message = trial.status, trial.attempt, self.message
        assert attempt
        if self.pod:
            if self.pod.view and self.pod.view.started:
                # A quick program may have ended before it was ever seen running.
                yield Started(trial)
            status.exit_code, attempt.failure_tail = self.pod.exit_code, self.log_tail
            status.log_pod = self.pod.name
        layout, by_store = trial.workload.layout, (TrialReason.STORAGE_ERROR, TrialReason.STORE_UNUSABLE)
        if layout and layout.url and (not attempt.sdk_error or self.reason in by_store):
            # The SDK did not get to upload the end of the log, so the pod has to stay.
            status.log_path = None
        if self.log_tail and not attempt.sdk_error:
            last_lines = self.log_tail.split("\n")[-_MESSAGE_TAIL_LINES:]
            message = "\n".join([f"{message}. Its log ends:", *last_lines])
        if self.reason == "OOMKilled" and self.pod and (grown := memory.grow(trial, self.pod)):
            attempts.try_again(
                trial, self.reason, f"it ran out of memory, and starts again with {grown}", now
            )
            return
        status.failures += 1
        workload, reason, retries = trial.workload, self.reason, trial.workload.template.retries
        if reason == "Error" and workload.layout and any(error in message for error in _VOLUME_ERRORS):
            reason = TrialReason.STORAGE_ERROR
        if reason == TrialReason.STORAGE_ERROR:
            workload.volume_full, retries = True, max(retries, _STORAGE_RETRIES)
        if not self.final and status.failures <= retries:
            attempts.try_again(trial, reason, f"retry {status.failures} of {retries}: {message}", now)
            return
        if reason == TrialReason.STORAGE_ERROR:
            lost, cause = not status.history, message.strip().rpartition("\n")[2]
            said = f"{trial.name} could not save after step {status.step or 0}: {cause}"
            yield Warned(conditions.CHECKPOINT_NOT_SAVED, VALUE_LOST if lost else reason, said, replaces=lost)
        attempts.leave(trial, Outcome(TrialPhase.FAILED, reason, message), now)


class Skipped(TrialEvent):
    """The program says that its parameters make no sense. That is no failure, and it has no value."""

    message: str

    def applies(self) -> bool:
        leaving = self.trial.status.leaving
        return not leaving or leaving.reason not in (TrialReason.SKIPPED, TrialReason.EXPLOIT)

    def change(self, trial: Trial, now: float) -> None:
        status = trial.status
        status.value = status.peak = status.last = status.checkpoint = None
        attempts.leave(
            trial, Outcome(TrialPhase.STOPPED, TrialReason.SKIPPED, self.message), now, told=status.sdk
        )


def without_sdk(trial: Trial) -> Outcome | None:
    layout = trial.workload.layout
    if trial.status.sdk or not (layout and layout.needs_sdk):
        return None
    message = (
        "storage.url needs the SDK, and the program does not use it: "
        "report and save through trialyard_sdk, or use storage.claimName"
    )
    return Outcome(TrialPhase.FAILED, TrialReason.STORE_UNUSABLE, message)


class SdkMissing(TrialEvent):
    """It reports in its log, and its storage can be reached only through the SDK."""

    outcome: Outcome

    def change(self, trial: Trial, now: float) -> None:
        attempts.leave(trial, self.outcome, now)


class TimedOut(TrialEvent):
    """It has used up its `timeout`. That is a budget: it fails only a trial with nothing to show."""

    def change(self, trial: Trial, now: float) -> None:
        phase = TrialPhase.STOPPED if trial.status.history else TrialPhase.FAILED
        message = f"it ran for longer than its timeout of {trial.workload.timeout}"
        attempts.leave(trial, Outcome(phase, TrialReason.TIMEOUT, message), now)


class CheckpointLost(TrialEvent):
    """What it was to resume from is not on the volume, so it starts from its first step."""

    message: str

    def applies(self) -> bool:
        return self.trial.status.restored_from is not None

    def change(self, trial: Trial, now: float) -> None:
        status, result = trial.status, result_of(trial.status)
        if result and result.checkpoint == status.restored_from:
            result.checkpoint = None
        status.checkpoint = None
        attempts.try_again(trial, attempts.CHECKPOINT_MISSING, self.message, now)


class StartFailed(TrialEvent):
    """A pod was refused, or did not start in time. An outage is not counted."""

    reason: WaitReason
    message: str
    # The node that would not take the pod.
    node: str | None = None
    # kube-scheduler refused it, which is never the trial's fault.
    free: bool = False

    def change(self, trial: Trial, now: float) -> None:
        # A node's first refusal is not held against the trial: the planner learns from it and tries another.
        status = trial.status
        is_news = attempts.note_refusal(trial, self.node, self.message)
        if self.reason is not WaitReason.UNAVAILABLE:
            status.failed_starts += not (is_news or self.free)
        elif self.node is None:
            # Nothing more is started until a dry run gets through.
            Refused(Write.POD, Waiting(reason=self.reason, message=self.message)).change(trial.workload, now)
        if status.failed_starts < MOST_FAILED_STARTS:
            attempts.try_again(trial, self.reason, self.message, now)
            return
        last = f"The last was {self.reason}: {self.message}"
        message = f"{status.failed_starts} starts in a row failed. {last}"
        attempts.leave(trial, Outcome(TrialPhase.FAILED, TrialReason.START_FAILED, message), now)
