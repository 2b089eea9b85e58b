"""Bounds the requests in flight, so that one namespace's slow webhook cannot hold up the others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

_PER_NAMESPACE = 24
_IN_ALL = 48
# A request that takes longer is waiting for something. From then on it counts against its namespace alone.
_SLOW_SECONDS = 0.5


class RequestLimits:
    def __init__(self) -> None:
        self._all = asyncio.Semaphore(_IN_ALL)
        self._namespaces: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def slot(self, namespace: str) -> AsyncIterator[None]:
        own = self._namespaces.setdefault(namespace, asyncio.Semaphore(_PER_NAMESPACE))
        async with own:
            await self._all.acquire()
            held = [self._all]

            def release() -> None:
                if held:
                    held.pop().release()

            timer = asyncio.get_running_loop().call_later(_SLOW_SECONDS, release)
            try:
                yield
            finally:
                timer.cancel()
                release()
