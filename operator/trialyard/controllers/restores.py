"""Waits until a workload from a backup is whole: its objects and their statuses come one by one."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.queue import WorkQueue
from trialyard.kube.client import Api
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB

# How long nothing of it must change; longer where its status may still come.
_QUIET_SECONDS, _QUIET_WITHOUT_STATUS = 3.0, 10.0


@dataclass(eq=False)
class _Restore:
    item: Json
    changed_at: float = field(default_factory=time.monotonic)


class Restores:
    def __init__(self, api: Api, shares: CpuShares, take_up: Callable[[Json, list[Json]], None]) -> None:
        self.queue: WorkQueue[_Restore] = WorkQueue()
        self._api, self._shares, self._take_up = api, shares, take_up
        # By kind, namespace and name.
        self._waiting: dict[tuple[str, str, str], _Restore] = {}

    def start(self) -> None:
        self.queue.start(self._reconcile)

    def changed(self, item: Json) -> None:
        restore = self._waiting[_key(item)] = _Restore(item)
        self.queue.wake(restore)

    def forget(self, uid: str) -> None:
        for key in [key for key, each in self._waiting.items() if each.item["metadata"]["uid"] == uid]:
            del self._waiting[key]

    def group_changed(self, namespace: str, job: str) -> None:
        if restore := self._waiting.get((TUNING_JOB.name, namespace, job)):
            restore.changed_at = time.monotonic()

    def group_gone(self, namespace: str, name: str) -> None:
        self._waiting.pop((TRIAL_GROUP.name, namespace, name), None)

    async def _reconcile(self, restore: _Restore) -> None:
        kind, namespace, name = key = _key(restore.item)
        changed_at, groups = restore.changed_at, []
        quiet = _QUIET_SECONDS if restore.item.get("status") else _QUIET_WITHOUT_STATUS
        await asyncio.sleep(changed_at + quiet - time.monotonic())
        if kind == TUNING_JOB.name and self._waiting.get(key) is restore and restore.changed_at == changed_at:
            groups = [
                each async for each in self._api.list(TRIAL_GROUP, namespace, f"{names.JOB_LABEL}={name}")
            ]
        async with self._shares.of_namespace(namespace).turn():
            if self._waiting.get(key) is restore and restore.changed_at == changed_at:
                self._take_up(self._waiting.pop(key).item, groups)
        if self._waiting.get(key) is restore:
            self.queue.wake(restore)


def _key(item: Json) -> tuple[str, str, str]:
    return item["kind"], item["metadata"]["namespace"], item["metadata"]["name"]
