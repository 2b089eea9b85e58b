"""Removes a deleted workload's code from the shared volume. Code in Secrets goes by their owner reference."""

import asyncio
import logging
import time

from trialyard.controllers.pods import PodController
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD
from trialyard.manifests.volume_pods import code_removal_pod
from trialyard.model.changes import Changes
from trialyard.model.workload import Workload

logger = logging.getLogger(__name__)

_PATIENCE = 600.0
# A job that is deleted only to be restored is back by then.
_AFTER_DELETION = 10.0


class CodeCleaner:
    """What it misses while the operator is down, a later upload to that volume removes."""

    def __init__(self, api: Api, store: Store, pods: PodController) -> None:
        self._api, self._store, self._pods = api, store, pods
        self._tasks: dict[Workload, asyncio.Task[None]] = {}
        store.listeners.append(self._follow)

    def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def _follow(self, workload: Workload, _changes: Changes) -> None:
        if workload.gone and (file := _file_of(workload)) and workload not in self._tasks:
            self._tasks[workload] = asyncio.create_task(self._remove(workload, file))
            self._tasks[workload].add_done_callback(lambda _: self._tasks.pop(workload))

    async def _remove(self, workload: Workload, file: str) -> None:
        for like_trial in (False, True):
            await asyncio.sleep(_AFTER_DELETION)
            # A copy of its manifest names the same archive.
            if any(_file_of(other) == file for other in self._store.workloads.values()):
                return
            if await self._run_pod(workload, file, like_trial):
                return
        logger.warning("%s: its code %s stays on the volume", workload, file)

    async def _run_pod(self, workload: Workload, file: str, like_trial: bool) -> bool:
        name = f"{workload.definition.stem}-cleanup-{time.time_ns() // 10**6:x}-c0de"
        pod = self._pods.known.expect(workload.namespace, name)
        pod.kept = True
        try:
            body = code_removal_pod(workload.definition, name, file, like_trial)
            await self._api.create(POD, pod.namespace, body)
            await self._pods.changed.until(pod, lambda: not pod.usable, _PATIENCE)
        except ApiError as error:
            logger.debug("%s: cannot remove its code: %s", workload, error)
        self._pods.delete(pod)
        return pod.exit_code == 0


def _file_of(workload: Workload) -> str | None:
    return workload.template.code.file if workload.template.code else None
