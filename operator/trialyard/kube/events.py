"""Posts Events in the background. Each namespace has a backlog of its own, of a bounded length."""

import asyncio
import logging
import time
from collections import deque

from trialyard.api.base import Json
from trialyard.api.times import stamp
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import EVENT
from trialyard.kube.statuses import Handle

logger = logging.getLogger(__name__)

_BACKLOG = 1000
_PER_SECOND = 20
_TRIES = 12
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_LONGEST_MESSAGE = 1024


class _Backlog:
    """Warnings go first, and no flood of other Events pushes one out."""

    def __init__(self) -> None:
        self.warnings = deque[Json](maxlen=_BACKLOG)
        self.others = deque[Json](maxlen=_BACKLOG)


class EventPoster:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._backlogs: dict[str, _Backlog] = {}
        self._new_backlogs: asyncio.Queue[str] = asyncio.Queue()
        self._rate_limit = asyncio.Lock()

    def post(self, about: Handle, reason: str, message: str, warning: bool = False) -> None:
        if about.namespace not in self._backlogs:
            self._backlogs[about.namespace] = _Backlog()
            self._new_backlogs.put_nowait(about.namespace)
        backlog, now = self._backlogs[about.namespace], stamp(time.time())
        (backlog.warnings if warning else backlog.others).append(
            {
                # Named here, so that sending it again after a lost answer cannot double it.
                "metadata": {"name": f"{about.name[:200].rstrip('.-')}.{time.time_ns():x}"},
                "involvedObject": {
                    "apiVersion": about.kind.api_version,
                    "kind": about.kind.name,
                    "namespace": about.namespace,
                    "name": about.name,
                    "uid": about.uid,
                },
                "type": "Warning" if warning else "Normal",
                "reason": reason,
                "message": message[:_LONGEST_MESSAGE],
                "source": {"component": "trialyard"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._drain(await self._new_backlogs.get()))

    async def _drain(self, namespace: str) -> None:
        backlog = self._backlogs[namespace]
        while events := backlog.warnings or backlog.others:
            await self._send(namespace, events.popleft())
        del self._backlogs[namespace]

    async def _send(self, namespace: str, event: Json) -> None:
        for tries in range(_TRIES):
            async with self._rate_limit:
                await asyncio.sleep(1 / _PER_SECOND)
            try:
                await self._api.create(EVENT, namespace, event)
                return
            except ApiError as error:
                logger.debug("cannot post an Event: %s", error)
                if not error.transient:
                    return
            await asyncio.sleep(min(_FIRST_PAUSE * 2**tries, _LONGEST_PAUSE))
