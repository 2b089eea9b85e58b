"""Waits until a job from a backup is whole: its objects and their statuses come one by one."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.queue import WorkQueue
from trialyard.kube.client import Api
from trialyard.kube.kinds import TRIAL_GROUP

# How long nothing of it must change; longer where its status may still come.
_QUIET_SECONDS, _QUIET_WITHOUT_STATUS = 3.0, 10.0


@dataclass(eq=False)
class _Restore:
    item: Json
    changed_at: float = field(default_factory=time.monotonic)


class Restores:
    def __init__(self, api: Api, take_up: Callable[[Json, list[Json]], None]) -> None:
        self.queue: WorkQueue[_Restore] = WorkQueue()
        self._api, self._take_up = api, take_up
        self._waiting: dict[tuple[str, str], _Restore] = {}

    def start(self) -> None:
        self.queue.start(self._reconcile)

    def job_changed(self, item: Json) -> None:
        restore = self._waiting[item["metadata"]["namespace"], item["metadata"]["name"]] = _Restore(item)
        self.queue.wake(restore)

    def job_gone(self, uid: str) -> None:
        self._waiting = {
            key: each for key, each in self._waiting.items() if each.item["metadata"]["uid"] != uid
        }

    def group_changed(self, namespace: str, job: str) -> None:
        if restore := self._waiting.get((namespace, job)):
            restore.changed_at = time.monotonic()

    async def _reconcile(self, restore: _Restore) -> None:
        namespace, name = key = restore.item["metadata"]["namespace"], restore.item["metadata"]["name"]
        quiet, changed_at = (
            _QUIET_SECONDS if restore.item.get("status") else _QUIET_WITHOUT_STATUS,
            restore.changed_at,
        )
        await asyncio.sleep(changed_at + quiet - time.monotonic())
        if self._waiting.get(key) is restore and restore.changed_at == changed_at:
            groups = [
                each async for each in self._api.list(TRIAL_GROUP, namespace, f"{names.JOB_LABEL}={name}")
            ]
            if self._waiting.get(key) is restore and restore.changed_at == changed_at:
                self._take_up(self._waiting.pop(key).item, groups)
        if self._waiting.get(key) is restore:
            self.queue.wake(restore)
