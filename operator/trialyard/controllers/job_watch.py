"""Which TuningJobs exist.

kopf delivers them, but neither says when it has delivered all nor sees every deletion. So their metadata is
watched too, and a job exists while both know of it.
"""

from collections.abc import Awaitable, Callable

from trialyard.api.base import Json
from trialyard.controllers.queue import Signals, WorkQueue


class JobWatch:
    def __init__(
        self,
        on_change: Callable[[Json, Callable[[], bool]], Awaitable[None]],
        on_gone: Callable[[str, bool], None],
    ) -> None:
        """`on_change` may take a while, so it is also given the means to ask whether the job still exists."""
        self.queue: WorkQueue[str] = WorkQueue()
        self.queue.start(self._deliver)
        self._on_change, self._on_gone = on_change, on_gone
        self._latest: dict[str, Json] = {}
        self._listed: dict[tuple[str, str], str] = {}
        self._early: dict[str, Json] = {}
        # kopf's copy may be from before the last leader's last write, and is not used until it is as new.
        self._awaited_version: dict[str, int] = {}
        self._progress: Signals[None] = Signals()

    async def all_delivered(self) -> None:
        await self._progress.until(None, lambda: not self._awaited_version)

    def listed(self, item: Json) -> None:
        metadata = item["metadata"]
        key, uid = (metadata["namespace"], metadata["name"]), metadata["uid"]
        if "deletionTimestamp" in metadata:
            self.gone(*key, orphans="orphan" in metadata.get("finalizers", ()))
        elif self._listed.get(key) != uid:
            self._listed[key], self._awaited_version[uid] = uid, int(metadata["resourceVersion"])
            if early := self._early.pop(uid, None):
                self.job_changed(early)

    def gone(self, namespace: str, name: str, orphans: bool = False) -> None:
        if uid := self._listed.pop((namespace, name), None):
            self._awaited_version.pop(uid, None)
            self._latest.pop(uid, None)
            self._progress.fire(None)
            self._on_gone(uid, orphans)

    def job_changed(self, item: Json) -> None:
        """From kopf."""
        metadata, uid = item["metadata"], item["metadata"]["uid"]
        listed = self._listed.get((metadata["namespace"], metadata["name"])) == uid
        if not listed or int(metadata["resourceVersion"]) < self._awaited_version.get(uid, 0):
            self._early[uid] = item
            return
        self._early.pop(uid, None)
        self._latest[uid] = item
        self.queue.wake(uid)

    async def _deliver(self, uid: str) -> None:
        if item := self._latest.pop(uid, None):
            key = item["metadata"]["namespace"], item["metadata"]["name"]
            try:
                await self._on_change(item, lambda: self._listed.get(key) == uid)
            finally:
                if self._awaited_version.pop(uid, None):
                    self._progress.fire(None)

    def job_withdrawn(self, uid: str) -> None:
        """From kopf."""
        self._early.pop(uid, None)
