"""Removes checkpoints that nothing refers to, through a short pod that reaches the job's storage."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Coroutine
from functools import partial
from operator import attrgetter

from trialyard.checkpoints.cleanup import Cleanup
from trialyard.controllers.pods import PodController
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD, TUNING_JOB
from trialyard.manifests.volume_pods import NOTHING_SAVED, Removal, cleanup_pod
from trialyard.model import identity
from trialyard.model.changes import Changes
from trialyard.model.clock import Clock
from trialyard.model.endings import SaveChecked
from trialyard.model.job import Job
from trialyard.model.job_status import Swept
from trialyard.model.pods import Pod
from trialyard.model.trial import Notice, Trial
from trialyard.model.workload import Workload

_PATIENCE = 600.0
# A job that is deleted only to be restored is back by then.
_AFTER_DELETION = 10.0


class CheckpointCleaner:
    def __init__(self, api: Api, store: Store, pods: PodController) -> None:
        self._api, self._store, self._pods = api, store, pods
        self._cleanups: dict[Workload, Cleanup] = defaultdict(Cleanup)
        self._tasks: set[asyncio.Task[None]] = set()
        # By namespace: the checkpoint that each rerun starts from.
        self._lent: dict[str, dict[Workload, str]] = defaultdict(dict)
        store.listeners.append(self._follow)

    def clean_if_due(self, workload: Workload, clock: Clock) -> None:
        cleanup = self._cleanups[workload]
        if (removals := cleanup.due(workload, clock)) is None:
            return
        if removals or cleanup.owes_result(workload):
            cleanup.running = True
            self._spawn(self._clean(workload, cleanup, removals))
        else:
            self._store.apply(workload, Swept())

    def gave_up(self, workload: Workload) -> bool:
        return self._cleanups[workload].gave_up

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _follow(self, workload: Workload, changes: Changes) -> None:
        if workload.layout and not workload.lent:
            workload.lent = self._lent[workload.namespace].values()
        if workload.gone:
            self._cleanups.pop(workload, None)
            self._lent[workload.namespace].pop(workload, None)
        elif workload.first_checkpoint:
            self._lent[workload.namespace][workload] = workload.first_checkpoint.path
        if changes.deleted and workload.layout and workload.untidy:
            leaving = [pod for trial in workload.trials.values() for pod in trial.released]
            self._spawn(self._clean_deleted(workload, leaving))

    async def _clean_deleted(self, workload: Workload, leaving: list[Pod]) -> None:
        """Only for a deletion that was seen: a job that is merely absent may be on its way back."""
        await asyncio.sleep(_AFTER_DELETION)
        for pod in leaving:
            await self._pods.changed.until(pod, partial(attrgetter("over"), pod), _PATIENCE)
        cleanup = Cleanup()
        while not cleanup.gave_up and (removals := cleanup.removals(workload)):
            if await self._is_back(workload):
                return
            await self._clean(workload, cleanup, removals, owned=False)
            await asyncio.sleep(_AFTER_DELETION * cleanup.failures)

    async def _is_back(self, workload: Workload) -> bool:
        try:
            item = await self._api.get(TUNING_JOB, workload.namespace, workload.definition.name)
        except ApiError as error:
            return error.status != 404
        return (
            item["metadata"]["uid"] != workload.uid and identity.annotated_id(item) == workload.definition.id
        )

    async def _clean(
        self, workload: Workload, cleanup: Cleanup, removals: dict[Trial, Removal], owned: bool = True
    ) -> None:
        trials = [*removals, *workload.best_candidates()]
        node = next((trial.status.nodes[0] for trial in trials if trial.status.nodes), None)
        name = f"{workload.definition.stem}-cleanup-{time.time_ns() // 10**6:x}"
        at_end = workload.finished or workload.gone
        result = identity.result_file(workload) if at_end and isinstance(workload, Job) else None
        like_trial, outage = cleanup.failures % 2 == 1, False
        body = cleanup_pod(
            workload.definition, name, list(removals.values()), node, like_trial, result, owned
        )
        pod = self._pods.known.expect(workload.namespace, name)
        pod.kept = True
        try:
            await self._api.create(POD, pod.namespace, body)
            if await self._pods.changed.until(pod, lambda: not pod.usable, _PATIENCE):
                done = pod.exit_code in (0, NOTHING_SAVED)
                problem = None if done else f"pod {name} ended with exit code {pod.exit_code}"
                if problem and pod.view and pod.view.exit and pod.view.exit.message:
                    problem += f": {pod.view.exit.message.strip()[-500:]}"
                outage = pod.going
            else:
                view = pod.view
                problem = f"pod {name} did not finish: {view and (view.trouble or view.unschedulable)}"
        except ApiError as error:
            problem, outage = error.message, error.transient
        self._pods.delete(pod)
        cleanup.ended(removals, problem is None, time.time(), outage and owned)
        if removals and not outage:
            self._store.apply(workload, SaveChecked(next(iter(removals)), pod.exit_code == NOTHING_SAVED))
        cleanup.result_written = at_end and problem is None
        if problem:
            message = f"old checkpoints were not removed: {problem}"
            workload.notices.append(Notice("CleanupFailed", message, warning=True))
        self._store.queues.workloads.wake(workload)
