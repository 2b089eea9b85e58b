"""Answers the SDK: hands out trials, takes reports, and passes a warm pod from one trial to the next."""

from collections.abc import Callable

from trialyard.api.objective import Objective
from trialyard.api.status import Leaving, TrialPhase
from trialyard.checkpoints.references import names_to_keep
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.log_events import tail_text
from trialyard.controllers.pods import PodController
from trialyard.controllers.store import Store
from trialyard.manifests.launch import is_elastic
from trialyard.manifests.variables import identity_variables
from trialyard.model.further_metrics import readings
from trialyard.model.pods import Pod
from trialyard.model.reports import MustStore
from trialyard.model.trial import Trial
from trialyard.model.turns import (
    RestartedInPod,
    SdkReported,
    SdkReportedSeveral,
    TurnAsked,
    TurnEnded,
    speaks_for,
    trial_in_turn,
    trial_on,
)
from trialyard.model.warm_pods import PodIdle
from trialyard.reporting import protocol
from trialyard.reporting.protocol import (
    Action,
    Assignment,
    Batch,
    Finished,
    Goal,
    Idle,
    NextRequest,
    Receipt,
    Refused,
    Turn,
)
from trialyard.reporting.tokens import Caller

_STORE_PATIENCE = 15.0
_LONGEST_ERROR = 2000
_REPORTS_AN_EVENT = 16


class Sessions:
    def __init__(
        self, store: Store, pods: PodController, shares: CpuShares, plan_now: Callable[[], None]
    ) -> None:
        self._store, self._pods, self._shares, self._plan_now = store, pods, shares, plan_now

    async def report(self, caller: Caller, batch: Batch) -> Receipt:
        pod = self._pod_of(caller)
        trial = await self._take(pod, batch, batch.waiting)
        if trial is None:
            raise _not_current(pod, batch)
        status, workload = trial.status, trial.workload
        # "Go on" needs no write where the client would repeat it to the next operator.
        if status.leaving or not batch.keeps_verdicts:
            if batch.waiting:
                self._store.apply(workload, MustStore(trial))
            await self._stored(trial)
            if trial_in_turn(pod, batch.trial, batch.attempt, batch.turn) is None:
                raise _not_current(pod, batch)
        attempt, turn, sequence = trial.stored.position
        return Receipt(
            heard=trial.heard,
            stored=sequence if (attempt, turn) == (batch.attempt, batch.turn) else 0,
            action=action_for(status.leaving),
            decide_at=trial.scheduler.next_decision(trial),
            keep=None if status.leaving or not workload.layout else names_to_keep(trial),
        )

    async def next(self, caller: Caller, request: NextRequest) -> Assignment | Idle:
        pod, finished = self._pod_of(caller), request.finished
        workload = self._pods.workload_of(pod)
        if workload and workload.layout and workload.layout.needs_sdk and not request.buckets:
            raise Refused(409, "its trialyard_sdk is too old for the job's storage; upgrade it in the image")
        failed = finished is not None and (finished.failed or finished.interrupted)
        reusable = request.reusable and workload is not None and workload.reuses_pods and not failed
        if finished and (trial := await self._take(pod, finished, waiting=False)):
            self._finish(trial, pod, finished, reusable)
        # Also when `finished` is sent again: the SDK lets go of its last reports on our answer.
        await self._stored(*pod.trials)
        if finished and not reusable:
            return Idle(action="exit")
        if workload and reusable and pod.usable and not trial_on(pod) and pod not in workload.warm:
            # It was warm under the operator before this one.
            self._store.apply(workload, PodIdle(pod))
        await self._pods.changed.until(
            pod, lambda: trial_on(pod) or not (pod.kept and pod.usable), protocol.LONG_POLL_SECONDS
        )
        await self._stored(*pod.trials)
        trial = trial_on(pod)
        if trial is None or trial.status.leaving or not speaks_for(pod, trial):
            return Idle(action="wait" if trial is None and pod.kept and pod.usable else "exit")
        return await self._assign(trial, pod, new_process=finished is None)

    def _pod_of(self, caller: Caller) -> Pod:
        pod = self._pods.known.get((caller.namespace, caller.pod))
        if pod and pod.view is None:
            raise Refused(503, "the operator has not seen this pod yet; try again")
        if not (pod and pod.view and pod.view.uid == caller.uid):
            raise Refused(403, f"pod {caller.pod} runs no trial")
        return pod

    async def _take(self, pod: Pod, turn: Turn, waiting: bool) -> Trial | None:
        """Applies the reports, a slice at a time so that other jobs do not wait behind them."""
        trial = trial_in_turn(pod, turn.trial, turn.attempt, turn.turn)
        if trial is None and (behind := trial_in_turn(pod, turn.trial, turn.attempt, turn.turn - 1)):
            # The last operator gave out this turn, and did not live to store that.
            if behind.workload.reuses_pods:
                self._store.apply(behind.workload, RestartedInPod(behind))
            trial = trial_in_turn(pod, turn.trial, turn.attempt, turn.turn)
        if trial is None:
            return None
        attempt, reports = trial.attempt, turn.reports
        async for first in self._shares.of(trial.workload).paced(range(0, len(reports), _REPORTS_AN_EVENT)):
            if trial.attempt is not attempt or trial.status.cursor.turn != turn.turn:
                return None
            sent = [
                _reported(trial, each, waiting and each is reports[-1])
                for each in reports[first : first + _REPORTS_AN_EVENT]
            ]
            self._store.apply(trial.workload, SdkReportedSeveral(trial, sent))
        return trial

    def _finish(self, trial: Trial, pod: Pod, finished: Finished, reusable: bool) -> None:
        error = (finished.error.reason, finished.error.message[-_LONGEST_ERROR:]) if finished.error else None
        tail = tail_text((finished.log_tail or "").split("\n"))
        ended = TurnEnded(
            trial, pod, reusable, error, finished.interrupted, tail, finished.checkpoint, finished.unread
        )
        if self._store.apply(trial.workload, ended).warm:
            self._plan_now()

    async def _assign(self, trial: Trial, pod: Pod, new_process: bool) -> Assignment:
        attempt = trial.attempt
        assert attempt
        # The rank moves only when an elastic group forms anew. Two holders would mix their reports.
        if attempt.rank_zero not in (None, pod.name) and not is_elastic(trial.workload.definition):
            raise Refused(
                409,
                f"pods {attempt.rank_zero} and {pod.name} each run a process of rank 0. A trial's pods must "
                "form one group: leave out torchrun's --standalone, and give each pod a RANK of its own",
            )
        self._store.apply(trial.workload, TurnAsked(trial, pod, new_process))
        await self._stored(trial)
        if trial.attempt is not attempt:
            raise Refused(503, "the trial has just left this pod; ask again")
        return assignment_for(trial)

    async def _stored(self, *trials: Trial) -> None:
        """No answer tells of a decision that a crash could undo."""
        for trial in trials:
            if not await self._store.until_settled(trial, _STORE_PATIENCE):
                raise Refused(503, "the API server is slow to store the trial; try again")


def _reported(trial: Trial, sent: protocol.SdkReport, waiting: bool) -> SdkReported:
    metrics = None if sent.skipped else sent.metrics
    report = sent.seq, sent.step, metrics, sent.checkpoint
    return SdkReported(trial, *report, waiting, bool(sent.verdict), sent.save_seconds)


def _not_current(pod: Pod, turn: Turn) -> Refused:
    if pod.trials and all(trial.name != turn.trial for trial in pod.trials):
        return Refused(403, f"pod {pod.name} does not run that trial")
    return Refused(409, f"attempt {turn.attempt}, turn {turn.turn} of that trial is over")


def action_for(leaving: Leaving | None) -> Action:
    if leaving is None:
        return "continue"
    no_use_for_checkpoint = leaving.told and (leaving.phase.ended or leaving.restart)
    return "stop" if no_use_for_checkpoint or leaving.phase is TrialPhase.FAILED else "pause"


def _goal(trial: Trial, objective: Objective) -> Goal:
    goal = Goal.model_validate(objective, from_attributes=True)
    return goal.model_copy(update={"goal": None}) if trial.is_rerun else goal


def assignment_for(trial: Trial) -> Assignment:
    status, workload = trial.status, trial.workload
    objective, template, restored = workload.objective, workload.template, status.restored_from
    params, seed = status.params or {}, trial.seed
    assignment = Assignment(
        trial=trial.name,
        attempt=status.attempt,
        turn=status.cursor.turn,
        params=params,
        seed=seed,
        objective=objective and _goal(trial, objective),
        max_steps=workload.max_steps,
        start_step=trial.start_step,
        params_changed=trial.params_changed,
        best=status.peak.value if status.peak else None,
        best_readings=readings(status.peak, objective),
        latest_readings=readings(status, objective),
        decide_at=trial.scheduler.next_decision(trial),
        save_at_decision=trial.scheduler.needs_checkpoints,
        may_pause=trial.scheduler.may_pause,
        save_last=template.storage is not None and template.storage.keep != "none",
        elastic=is_elastic(workload.definition),
        variables=identity_variables(trial.name, status.attempt, params, seed),
    )
    if layout := workload.layout:
        assignment.restore = layout.relative(restored.path) if restored else None
        assignment.trial_dir = layout.trial_dir(trial.name)
        assignment.checkpoint_dir = layout.checkpoints(trial.name)
        assignment.log_file = layout.log_file(trial.name)
    return assignment
