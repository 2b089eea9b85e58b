"""Keeps one namespace's work, and one job's output, from taking the event loop that all share."""

import asyncio
import contextlib
import time
import types
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from trialyard.model.workload import Workload

Item = TypeVar("Item")

_JOB_SHARE, _JOB_BURST_SECONDS = 0.3, 0.02
# A namespace that is alone leaves only what the Lease and the watches need.
_NAMESPACE_SHARE, _SHARE_ALONE, _NAMESPACE_BURST_SECONDS = 0.5, 0.9, 0.05
_ALONE_AFTER = 1.0
# Another job's decision takes several turns of the loop, and may wait this long at each.
_SLICE_SECONDS = 0.0003
# Each may be over a megabyte.
_OBJECTS_AT_ONCE = 16


class _Account:
    def __init__(self, burst: float) -> None:
        self._burst, self._paid_off_at, self._share = burst, 0.0, 1.0
        # So that its tasks rest one after another, and its share does not grow with their number.
        self._resting = asyncio.Lock()

    def charge(self, began: float, share: float) -> None:
        self._paid_off_at = max(self._paid_off_at, began) + (time.monotonic() - began) / share
        self._share = share

    def overdrawn(self) -> float:
        return self._paid_off_at - time.monotonic() - self._burst / self._share

    async def rest(self) -> None:
        async with self._resting:
            await asyncio.sleep(self.overdrawn())


class NamespaceShare:
    """A bounded share of the loop's time, one thread, and a few objects in the making."""

    def __init__(self, share: Callable[[], float]) -> None:
        self._share, self._account = share, _Account(_NAMESPACE_BURST_SECONDS)
        self._objects, self._thread = asyncio.Semaphore(_OBJECTS_AT_ONCE), asyncio.Lock()
        self._thread_free_at = 0.0

    def charge(self, began: float) -> None:
        self._account.charge(began, self._share())

    async def rest(self) -> None:
        if self._account.overdrawn() > 0:
            await self._account.rest()

    async def run(self, work: Callable[[], Coroutine[Any, Any, Item]]) -> Item:
        """Waits while the namespace is over its share, and then charges all that `work` does on the loop."""
        await self.rest()
        return await self._charged(work())

    async def create(self, work: Callable[[], Coroutine[Any, Any, Item]]) -> Item:
        """For work that builds an object and sends it, so that only a few are in memory."""
        async with self._objects:
            return await self.run(work)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """For a block that awaits nothing."""
        await self.rest()
        began = time.monotonic()
        try:
            yield
        finally:
            self.charge(began)

    async def in_thread(self, work: Callable[[], Item]) -> Item:
        """A thread takes the interpreter from the loop too, so it rests in proportion."""
        async with self._thread:
            await asyncio.sleep(self._thread_free_at - time.monotonic())
            began = time.monotonic()
            try:
                return await asyncio.to_thread(work)
            finally:
                self._thread_free_at = began + (time.monotonic() - began) / self._share()

    @types.coroutine
    def _charged(self, work: Coroutine[Any, Any, Item]) -> Generator[Any, None, Item]:
        error: BaseException | None = None
        while True:
            began = time.monotonic()
            try:
                awaited = work.throw(error) if error else work.send(None)
            except StopIteration as done:
                result: Item = done.value
                return result
            finally:
                error = None
                self.charge(began)
            try:
                yield awaited
            except BaseException as thrown:
                error = thrown


class CpuShare:
    """For a job's logs and reports. Nothing is dropped: a job over its share is only read later."""

    def __init__(self, namespace: NamespaceShare) -> None:
        self._namespace, self._account = namespace, _Account(_JOB_BURST_SECONDS)

    async def paced(self, items: Iterable[Item]) -> AsyncGenerator[Item, None]:
        """Charges the time that the caller spends on the items, and rests between them."""
        began = time.monotonic()
        for item in items:
            if time.monotonic() - began > _SLICE_SECONDS:
                await self.pay(began)
                began = time.monotonic()
            yield item
        self._charge(began)

    async def pay(self, began: float) -> None:
        """Charges the time since `began`, and rests if that was too much."""
        self._charge(began)
        await self._account.rest()
        await self._namespace.rest()

    def _charge(self, began: float) -> None:
        self._account.charge(began, _JOB_SHARE)
        self._namespace.charge(began)


class CpuShares:
    def __init__(self) -> None:
        self._jobs: WeakKeyDictionary[Workload, CpuShare] = WeakKeyDictionary()
        self._namespaces: dict[str, NamespaceShare] = {}
        self._last_worked, self._took_turns_at = "", 0.0

    def of(self, workload: Workload) -> CpuShare:
        if workload not in self._jobs:
            self._jobs[workload] = CpuShare(self.of_namespace(workload.namespace))
        return self._jobs[workload]

    def of_namespace(self, name: str) -> NamespaceShare:
        if name not in self._namespaces:
            self._namespaces[name] = NamespaceShare(lambda: self._note_work(name))
        return self._namespaces[name]

    def charged(
        self, work: Callable[[Item], Coroutine[Any, Any, None]], namespace: Callable[[Item], str]
    ) -> Callable[[Item], Awaitable[None]]:
        """A queue's work, with each pass charged to its item's namespace."""
        return lambda item: self.of_namespace(namespace(item)).run(lambda: work(item))

    def _note_work(self, namespace: str) -> float:
        """Returns the namespace's share."""
        now = time.monotonic()
        if namespace != self._last_worked:
            self._last_worked, self._took_turns_at = namespace, now
        return _SHARE_ALONE if now - self._took_turns_at > _ALONE_AFTER else _NAMESPACE_SHARE
