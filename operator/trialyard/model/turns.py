"""What the SDK says. A turn is one stretch of training on one trial, such as one call of `train`."""

import math
from itertools import pairwise

from trialyard.api.objective import Objective
from trialyard.api.reasons import TrialReason
from trialyard.api.status import Checkpoint, Step, TrialPhase
from trialyard.manifests.launch import is_elastic
from trialyard.model import history, reports, verdicts
from trialyard.model.attempts import CHECKPOINT_MISSING
from trialyard.model.events import Then, TrialEvent
from trialyard.model.exits import Exited, Left
from trialyard.model.failures import CheckpointLost, Failed, Skipped
from trialyard.model.job import Job
from trialyard.model.leaving import Interrupted
from trialyard.model.pods import Pod
from trialyard.model.starting import Started
from trialyard.model.trial import Report, Trial
from trialyard.model.warm_pods import PodIdle
from trialyard.model.warnings import ParamsRead
from trialyard.tuning.schedulers.base import GO_ON, Decision

_MOST_RESTARTS = 10


def trial_on(pod: Pod) -> Trial | None:
    return next(
        (trial for trial in reversed(pod.trials) if trial.attempt and pod.name in trial.attempt.pods), None
    )


def speaks_for(pod: Pod, trial: Trial) -> bool:
    """Rank 0 does, and a rendezvous such as torchrun's c10d may give that rank to any pod but a service."""
    bundles = trial.workload.template.bundles
    return not any(each.name == pod.name and bundles[each.bundle].service for each in trial.status.pods)


def trial_in_turn(pod: Pod, name: str, attempt: int, turn: int) -> Trial | None:
    """None where that turn is over, or is not this pod's."""
    for trial in pod.trials:
        same = (trial.name, trial.status.attempt, trial.status.cursor.turn) == (name, attempt, turn)
        if same and turn and trial.attempt and pod.name in trial.attempt.pods and speaks_for(pod, trial):
            return trial
    return None


class TurnAsked(TrialEvent):
    """Rank 0 asks for its trial."""

    pod: Pod
    new_process: bool

    def change(self, trial: Trial, now: float) -> Then:
        status, workload = trial.status, trial.workload
        assert trial.attempt
        trial.attempt.rank_zero = self.pod.name
        if layout := workload.layout:
            status.log_path = layout.absolute(layout.log_file(trial.name))
        if isinstance(workload, Job):
            workload.uses_sdk = workload.reuses_pods
        # A process that starts in the middle of a turn was restarted by torch elastic.
        if status.cursor.turn == 0 or (self.new_process and status.cursor.sequence):
            yield TurnBegan(trial)
        if len(status.pods) == 1:
            yield Started(trial)


class TurnBegan(TrialEvent):
    """A process begins to train it, from its checkpoint."""

    def change(self, trial: Trial, now: float) -> None:
        status = trial.status
        assert trial.attempt
        trial.workload.note_untidy(trial)
        status.sdk, status.leaving, trial.attempt.sdk_error = True, None, None
        status.cursor.turn += 1
        status.cursor.sequence, status.cursor.reported, status.restored_from = 0, False, status.checkpoint
        status.step, trial.attempt.early, trial.attempt.overrun_heard = trial.start_step or None, None, 0


class RestartedInPod(TurnBegan):
    """It goes on from another checkpoint in the same process. The stored verdict implies it."""

    def applies(self) -> bool:
        leaving = self.trial.status.leaving
        return bool(leaving and leaving.restart and not leaving.phase.ended)


class SdkReported(TrialEvent):
    """The SDK sent a report."""

    sequence: int
    step: Step
    # None for a report that was too large to send.
    metrics: dict[str, float] | None
    checkpoint: str | None = None
    # The program waits for the answer.
    waiting: bool = False
    # An earlier operator has answered that it goes on.
    went_on: bool = False
    # How long the checkpoint took, where the program saved so that it could be paused here.
    save_seconds: float | None = None

    def applies(self) -> bool:
        return self.sequence == self.trial.heard + 1

    def change(self, trial: Trial, now: float) -> Then:
        objective, checkpoint = trial.workload.objective, _checkpoint(trial, self.checkpoint, self.step)
        if trial.attempt and trial.status.leaving and trial.status.leaving.reason in reports.CUT_SHORT:
            trial.attempt.overrun_heard += 1
        else:
            trial.status.cursor.sequence = self.sequence
        if self.metrics is None:
            yield reports.ReportsSkipped(trial, 1)
            return
        value = history.finite(self.metrics.get(objective.metric)) if objective else None
        has_objective = objective is None or objective.metric in self.metrics
        report = Report(self.step, value, self.metrics, checkpoint, has_objective)
        if not ((yield from reports.take(trial, report, now)) and has_objective):
            return
        yield reports.GoalMet(trial)
        if not verdicts.decision_due(trial):
            return
        trial.save_seconds = self.save_seconds
        if self.went_on:
            verdicts.enter_unjudged(trial, self.step, value)
        verdict = GO_ON if self.went_on else verdicts.judge(trial, late=not (self.waiting and checkpoint))
        goes_on = verdict.decision is Decision.CONTINUE and not verdict.yields
        yield verdicts.WentOn(trial, verdict) if goes_on else verdicts.Decided(trial, verdict)


class SdkReportedSeveral(TrialEvent):
    """The SDK sent several reports. Those that only add a point take a short cut."""

    sent: list[SdkReported]

    def applies(self) -> bool:
        return any(each.applies() for each in self.sent)

    def change(self, trial: Trial, now: float) -> Then:
        status, objective = trial.status, trial.workload.objective
        for report, following in pairwise(self.sent):
            if objective and report.metrics and _is_superseded(trial, objective, report, following):
                status.cursor.sequence = report.sequence
                history.record_superseded(status, report.step, report.metrics, objective)
            else:
                yield report
        yield self.sent[-1]


def _is_superseded(trial: Trial, objective: Objective, report: SdkReported, following: SdkReported) -> bool:
    status, workload = trial.status, trial.workload
    if objective.summary != "last" or objective.goal is not None or status.leaving or report.checkpoint:
        return False
    due = trial.scheduler.next_decision(trial)
    return (
        status.cursor.reported
        and status.cursor.sequence + 2 == report.sequence + 1 == following.sequence
        and status.history[-1].step < report.step < following.step <= (workload.max_steps or math.inf)
        and (due is None or report.step < due)
        and objective.metric in (report.metrics or ())
        and objective.metric in (following.metrics or ())
    )


class TurnEnded(TrialEvent):
    """The training function returned, or raised."""

    pod: Pod
    # The process stays for another turn. Otherwise the pod's exit code says how the trial ends.
    reusable: bool
    # As (reason, message).
    error: tuple[str, str] | None = None
    interrupted: bool = False
    log_tail: str | None = None
    # Saved after the turn's last report, and holds that report's step.
    checkpoint: str | None = None
    # The parameters that the program did not read, where that is known.
    unread: list[str] | None = None

    def change(self, trial: Trial, now: float) -> Then:
        if self.error and self.error[0] == TrialReason.SKIPPED:
            yield Skipped(trial, self.error[1])
            self.error = None
        status, attempt, job, leaving = trial.status, trial.attempt, trial.workload, trial.status.leaving
        assert attempt
        status.log_tail, attempt.sdk_error = self.log_tail, self.error or attempt.sdk_error
        counts = status.cursor.sequence and not (
            leaving and (reports.ignores_reports(leaving) or attempt.overrun)
        )
        if counts and status.step is not None and (saved := _checkpoint(trial, self.checkpoint, status.step)):
            history.add_checkpoint(status, saved)
        if self.unread is not None:
            yield ParamsRead(set(status.params or ()).difference(self.unread))
        if not (self.reusable and self.pod.usable and isinstance(job, Job)):
            yield from self._before_exit(trial)
        elif leaving and leaving.restart and not (leaving.phase.ended or job.is_crowded or job.suspended):
            yield RestartedInPod(trial)
        else:
            yield Left(trial, cleanly=True) if leaving else Exited(trial)
            # After a crash in mid hand-over, the pod may have its next trial already.
            if status.phase is not TrialPhase.FAILED and not trial_on(self.pod):
                yield PodIdle(self.pod, trial)

    def _before_exit(self, trial: Trial) -> Then:
        attempt = trial.attempt
        assert attempt
        leaving, reason = trial.status.leaving, self.error and self.error[0]
        if reason == TrialReason.STORAGE_ERROR and leaving and leaving.reason == TrialReason.GOAL_REACHED:
            # Without its weights it has not got there.
            trial.status.leaving = None
        if self.error and reason == CHECKPOINT_MISSING:
            yield CheckpointLost(trial, self.error[1])
        elif not is_elastic(trial.workload.definition):
            if self.interrupted:
                yield Interrupted(trial, f"pod {self.pod.name} was told to stop")
        elif self.error or self.interrupted:
            # torchrun cannot tell a crash from a change of size, and restarts a broken program for hours.
            attempt.restarts += 1
            if attempt.restarts >= _MOST_RESTARTS:
                reason, cause = attempt.sdk_error or ("Error", "a process other than rank 0 failed")
                restarted = f"its processes were restarted {attempt.restarts} times with no change of size"
                yield Failed(trial, reason, f"{restarted}: {cause}")
        yield reports.MustStore(trial)


def _checkpoint(trial: Trial, name: str | None, step: Step) -> Checkpoint | None:
    layout = trial.workload.layout
    if name is None or layout is None:
        return None
    return Checkpoint(path=layout.absolute(f"{layout.checkpoints(trial.name)}/{name}"), step=step)
