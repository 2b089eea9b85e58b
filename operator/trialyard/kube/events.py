"""Posts Events in the background. They are a courtesy, so a flood is dropped rather than queued."""

import asyncio
import logging
import time

from trialyard.api.base import Json
from trialyard.api.times import stamp
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import EVENT
from trialyard.kube.statuses import Handle

logger = logging.getLogger(__name__)

_BACKLOG = 200
_PER_SECOND = 20
_LONGEST_MESSAGE = 1024


class EventPoster:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._backlog: asyncio.Queue[Json] = asyncio.Queue(_BACKLOG)

    def post(self, about: Handle, reason: str, message: str, warning: bool = False) -> None:
        if self._backlog.full():
            self._backlog.get_nowait()
        now = stamp(time.time())
        self._backlog.put_nowait(
            {
                "metadata": {"generateName": f"{about.name}-", "namespace": about.namespace},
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
        while True:
            event = await self._backlog.get()
            try:
                await self._api.create(EVENT, event["metadata"]["namespace"], event)
            except ApiError as error:
                logger.debug("cannot post an Event: %s", error)
            await asyncio.sleep(1 / _PER_SECOND)
