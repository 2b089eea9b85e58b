"""Answers the SDK: hands out trials, hears reports, and passes a warm pod from one trial to the next."""

import asyncio
import contextlib
from collections.abc import Callable

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Checkpoint, TrialPhase
from trialyard.controllers import following, hearing, transitions, warm
from trialyard.controllers.rules import assignments, history, retention
from trialyard.controllers.rules.attempts import Failure
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.state.trial import Attempt, Outcome, Report, Trial
from trialyard.controllers.world import World
from trialyard.manifests.launch import is_elastic
from trialyard.reporting import protocol
from trialyard.reporting.protocol import (
    Assignment,
    Batch,
    Finished,
    Idle,
    NextRequest,
    Receipt,
    Refused,
    Turn,
)
from trialyard.reporting.tokens import Caller

_STORE_PATIENCE = 15.0
_LONGEST_ERROR = 2000
_MOST_RESTARTS = 10
_TAKING_TURNS = Outcome(
    TrialPhase.PENDING, TrialReason.TAKING_TURNS, "the population is larger than the room"
)


class Desk:
    def __init__(self, world: World, plan_now: Callable[[], None]) -> None:
        self._world = world
        self._plan_now = plan_now

    async def report(self, caller: Caller, batch: Batch) -> Receipt:
        pod = self._pod_of(caller)
        trial = await self._take(pod, batch, batch.waiting)
        if trial is None:
            raise _not_current(pod, batch)
        if batch.waiting and trial.version > trial.stored_version:
            transitions.touch(self._world, trial)
        await _stored(trial)
        if _current_trial(pod, batch) is None:
            raise _not_current(pod, batch)
        status = trial.status
        stored_turn, stored = trial.stored_sequence[:2], trial.stored_sequence[2]
        return Receipt(
            heard=status.cursor.sequence,
            stored=stored if stored_turn == (batch.attempt, batch.turn) else 0,
            action=assignments.action_for(status.leaving),
            decide_at=trial.owner.scheduler.next_decision(trial),
            keep=None if status.leaving or not trial.owner.layout else retention.names_to_keep(trial),
        )

    async def next(self, caller: Caller, request: NextRequest) -> Assignment | Idle:
        pod, finished = self._pod_of(caller), request.finished
        assert pod.view
        owner = self._world.owners.get(pod.view.owner)
        failed = finished is not None and (finished.error is not None or finished.interrupted)
        reusable = request.reusable and owner is not None and owner.reuses_pods and not failed
        if finished and (trial := await self._take(pod, finished, waiting=False)):
            self._finish(trial, pod, finished, reusable)
        # Also when `finished` is sent again: the SDK lets go of its last reports on our answer.
        await _all_stored(pod)
        if finished and not reusable:
            return Idle(action="exit")
        if (
            isinstance(owner, Job)
            and reusable
            and pod.usable
            and not _trial_on(pod)
            and pod not in owner.warm
        ):
            # It was warm under the operator before this one.
            warm.keep(self._world, owner, pod, None)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(protocol.LONG_POLL_SECONDS):
                await pod.changed.until(lambda: _trial_on(pod) or not (pod.kept and pod.usable))
        await _all_stored(pod)
        trial = _trial_on(pod)
        if trial is None or trial.status.leaving or not _speaks_for(pod, trial):
            return Idle(action="wait" if trial is None and pod.kept and pod.usable else "exit")
        _claim_rank_zero(pod, trial)
        return await self._assign(trial, fresh_process=finished is None)

    def _pod_of(self, caller: Caller) -> Pod:
        pod = self._world.pods.known.get((caller.namespace, caller.pod))
        if pod and pod.view is None:
            raise Refused(503, "the operator has not seen this pod yet; try again")
        if not (pod and pod.view and pod.view.uid == caller.uid):
            raise Refused(403, f"pod {caller.pod} runs no trial")
        return pod

    async def _take(self, pod: Pod, turn: Turn, waiting: bool) -> Trial | None:
        """Hears the reports, a slice at a time so that other jobs do not wait behind them."""
        if replaced := _replaced_before_restart(pod, turn):
            _check(replaced, turn)
            self._go_on_after_exploit(replaced)
        trial = _current_trial(pod, turn)
        if trial is None:
            return None
        _check(trial, turn)
        attempt = trial.attempt
        async for report in trial.owner.budget.paced(turn.reports):
            if trial.attempt is not attempt or trial.status.cursor.turn != turn.turn:
                return None
            self._hear(trial, report, waiting and report is turn.reports[-1])
        return trial

    def _hear(self, trial: Trial, sent: protocol.SdkReport, waiting: bool) -> None:
        world, status, owner = self._world, trial.status, trial.owner
        if sent.seq != status.cursor.sequence + 1:
            return
        status.cursor.sequence = sent.seq
        if sent.skipped:
            status.skipped_reports += 1
            owner.skipped_reports += 1
            transitions.touch(world, trial, urgent=False)
            return
        checkpoint = None
        if sent.checkpoint and owner.layout:
            path = owner.layout.absolute(f"{owner.layout.checkpoints(trial.name)}/{sent.checkpoint}")
            checkpoint = Checkpoint(path=path, step=sent.step)
        value = history.finite(sent.metrics[owner.objective.metric]) if owner.objective else None
        if not hearing.hear(world, trial, Report(sent.step, value, sent.metrics, checkpoint)):
            transitions.touch(world, trial, urgent=False)
        elif hearing.decision_due(trial):
            steerable = waiting and checkpoint is not None
            outcome = hearing.judge(world, trial, late=not steerable)
            if outcome is None and steerable and isinstance(owner, Job) and owner.is_crowded:
                outcome = _TAKING_TURNS
            if outcome:
                transitions.leave(world, trial, outcome, told=True)

    def _finish(self, trial: Trial, pod: Pod, finished: Finished, reusable: bool) -> None:
        world, status, attempt = self._world, trial.status, trial.attempt
        assert attempt
        status.log_tail = following.tail_text((finished.log_tail or "").split("\n"))
        if finished.error:
            attempt.sdk_error = finished.error.reason, finished.error.message[-_LONGEST_ERROR:]
        leaving, job = status.leaving, trial.owner
        if is_elastic(job.workload):
            if not leaving and (finished.error or finished.interrupted):
                self._note_restart(trial, attempt)
        elif finished.interrupted and not leaving:
            message = f"pod {pod.name} was told to stop"
            transitions.leave(world, trial, Outcome(TrialPhase.PENDING, TrialReason.INTERRUPTED, message))
        if not (reusable and pod.usable and isinstance(job, Job)):
            transitions.touch(world, trial)
            return
        if leaving and leaving.reason == TrialReason.EXPLOIT and not (job.is_crowded or job.suspended):
            self._go_on_after_exploit(trial)
            return
        if leaving is None:
            outcome = hearing.outcome_of_exit(world, trial)
        elif hearing.finished_anyway(trial, exited_first=False):
            outcome = hearing.COMPLETED
        else:
            outcome = Outcome(leaving.phase, leaving.reason, leaving.message)
        transitions.end_attempt(world, trial, outcome)
        # After a crash in mid hand-over, the pod may have its next trial already.
        if outcome.phase is not TrialPhase.FAILED and not _trial_on(pod):
            warm.keep(world, job, pod, trial)
            self._plan_now()

    def _note_restart(self, trial: Trial, attempt: Attempt) -> None:
        """torchrun cannot tell a crash from a change of size, and restarts a broken program for hours."""
        attempt.restarts += 1
        if attempt.restarts >= _MOST_RESTARTS:
            reason, cause = attempt.sdk_error or ("Error", "a process other than rank 0 failed")
            message = f"its processes were restarted {attempt.restarts} times with no change of size: {cause}"
            transitions.leave_for_failure(self._world, trial, Failure(reason, message))

    def _go_on_after_exploit(self, trial: Trial) -> None:
        """The stored exploit implies its next turn, so the member need not wait for another write."""
        trial.status.leaving = None
        _begin_turn(trial)
        transitions.touch(self._world, trial, urgent=False)

    async def _assign(self, trial: Trial, fresh_process: bool) -> Assignment:
        world, status, attempt = self._world, trial.status, trial.attempt
        assert attempt
        # A process that starts in the middle of a turn was restarted by torch elastic.
        if status.cursor.turn == 0 or (fresh_process and status.cursor.sequence):
            status.sdk, attempt.sdk_error = True, None
            _begin_turn(trial)
            transitions.touch(world, trial)
        if status.phase is TrialPhase.PENDING and len(status.pods) == 1:
            transitions.mark_running(world, trial)
        if layout := trial.owner.layout:
            status.log_path = layout.absolute(layout.log_file(trial.name))
        if attempt.follower:
            attempt.follower.cancel()
        if isinstance(trial.owner, Job) and trial.owner.reuses_pods:
            trial.owner.uses_sdk = True
        await _stored(trial)
        if trial.attempt is not attempt:
            raise Refused(503, "the trial has just left this pod; ask again")
        return assignments.assignment_for(trial)


def _begin_turn(trial: Trial) -> None:
    status = trial.status
    trial.owner.note_untidy_around(trial)
    status.cursor.turn += 1
    status.cursor.sequence, status.restored_from = 0, status.checkpoint


def _trial_on(pod: Pod) -> Trial | None:
    return next(
        (trial for trial in reversed(pod.trials) if trial.attempt and pod.name in trial.attempt.pods), None
    )


def _speaks_for(pod: Pod, trial: Trial) -> bool:
    """Rank 0 does, and a rendezvous such as torchrun's c10d may give that rank to any pod but a service."""
    bundles = trial.owner.workload.template.bundles
    return not any(each.name == pod.name and bundles[each.bundle].service for each in trial.status.pods)


def _claim_rank_zero(pod: Pod, trial: Trial) -> None:
    """The rank moves only when an elastic group forms anew. Two holders would mix their reports."""
    attempt = trial.attempt
    assert attempt
    if attempt.speaker not in (None, pod.name) and not is_elastic(trial.owner.workload):
        raise Refused(
            409,
            f"pods {attempt.speaker} and {pod.name} each run a process of rank 0. A trial's pods must form "
            "one group: leave out torchrun's --standalone, and give each pod a RANK of its own",
        )
    attempt.speaker = pod.name


def _current_trial(pod: Pod, turn: Turn) -> Trial | None:
    for trial in pod.trials:
        status, attempt = trial.status, trial.attempt
        same = (trial.name, status.attempt, status.cursor.turn) == (turn.trial, turn.attempt, turn.turn)
        if same and turn.turn and attempt and pod.name in attempt.pods and _speaks_for(pod, trial):
            return trial
    return None


def _replaced_before_restart(pod: Pod, turn: Turn) -> Trial | None:
    """The member whose turn after an exploit the last operator gave out and did not live to store."""
    trial = _trial_on(pod)
    if (
        trial
        and trial.status.leaving
        and trial.status.leaving.reason == TrialReason.EXPLOIT
        and trial.owner.reuses_pods
    ):
        return _current_trial(pod, turn.model_copy(update={"turn": turn.turn - 1}))
    return None


def _not_current(pod: Pod, turn: Turn) -> Refused:
    if pod.trials and all(trial.name != turn.trial for trial in pod.trials):
        return Refused(403, f"pod {pod.name} does not run that trial")
    return Refused(409, f"attempt {turn.attempt}, turn {turn.turn} of that trial is over")


def _check(trial: Trial, turn: Turn) -> None:
    """All of a batch is checked before any of it counts."""
    objective = trial.owner.objective
    for report in turn.reports:
        if objective and not report.skipped and objective.metric not in report.metrics:
            raise Refused(400, f"report {report.seq} lacks the objective, {objective.metric}")


async def _all_stored(pod: Pod) -> None:
    for trial in pod.trials[:]:
        await _stored(trial)


async def _stored(trial: Trial) -> None:
    """No answer tells of a decision that a crash could undo."""
    try:
        async with asyncio.timeout(_STORE_PATIENCE):
            await trial.stored.until(lambda: trial.settled or trial.owner.gone)
    except TimeoutError:
        raise Refused(503, "the API server is slow to store the trial; try again") from None
