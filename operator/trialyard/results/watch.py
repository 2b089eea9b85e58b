"""Follows every change of one object, and of a job's trials with it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from trialyard.api.base import Json
from trialyard.api.names import JOB_LABEL
from trialyard.kube.client import Api
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind
from trialyard.kube.watch import Watch
from trialyard.results.job import ReadError, Trial, id_of


class Watched:
    """One object as it is now, and a job's trials with it. Use `watching`."""

    def __init__(self, api: Api, kind: Kind, stored: Json, trials: bool = True) -> None:
        self.stored = stored
        self.trials: dict[str, Trial] = {}
        self._kind = kind
        self._name, self._uid = stored["metadata"]["name"], stored["metadata"]["uid"]
        self._changed = asyncio.Event()
        self._problem: BaseException | None = None
        self._listed = False
        here = [stored["metadata"]["namespace"]]
        self.watches = [
            Watch(api, kind, self._on_change, self._on_delete, here, fields=f"metadata.name={self._name}")
        ]
        if kind == TUNING_JOB and trials:
            label = f"{JOB_LABEL}={self._name}"
            self.watches.append(Watch(api, TRIAL_GROUP, self._on_trial, self._on_trial_gone, here, label))

    async def change(self, timeout: float | None = None) -> None:
        """Waits for news. Raises once the object is deleted, or a watch was refused."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), timeout)
        self._changed.clear()
        if self._problem:
            raise self._problem

    async def until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await self.change()

    async def synced(self) -> None:
        await self.until(lambda: all(watch.synced.is_set() for watch in self.watches))
        if not self._listed:
            self._on_delete("", self._name)

    def wake(self, finished: asyncio.Task[object]) -> None:
        if not finished.cancelled():
            self._problem = self._problem or finished.exception()
            self._changed.set()

    def _on_change(self, stored: Json) -> None:
        if stored["metadata"]["uid"] == self._uid:
            self.stored, self._listed = stored, True
            self._changed.set()

    def _on_delete(self, _namespace: str, _name: str) -> None:
        self._problem = Deleted(f"{self._kind.name} {self._name!r} was deleted")
        self._changed.set()

    def _on_trial(self, stored: Json) -> None:
        trial = Trial.read(stored, whole=False)
        if trial.owner_uid == self._uid or trial.job_id == id_of(self.stored):
            self.trials[trial.name] = trial
            self._changed.set()

    def _on_trial_gone(self, _namespace: str, name: str) -> None:
        # A job with a short ttlAfterFinished takes its trials along; its last screen still shows them.
        if name in self.trials and not self.trials[name].status.phase.ended:
            del self.trials[name]
            self._changed.set()


class Deleted(ReadError):
    """What was being watched is gone."""


@asynccontextmanager
async def watching(api: Api, kind: Kind, stored: Json, *, trials: bool = True) -> AsyncIterator[Watched]:
    watched = Watched(api, kind, stored, trials)
    jobs = [job for watch in watched.watches for job in (watch.run(), watch.synced.wait())]
    tasks: list[asyncio.Task[object]] = [asyncio.create_task(job) for job in jobs]
    for task in tasks:
        task.add_done_callback(watched.wake)
    try:
        await watched.synced()
        yield watched
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
