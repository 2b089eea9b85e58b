"""A work queue that merges and retries: one pass at a time for each item, and many items at once."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from trialyard.kube.client import ApiError
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload

logger = logging.getLogger(__name__)

Item = TypeVar("Item", bound=Hashable)
_FIRST_RETRY, _LONGEST_RETRY = 0.05, 3.0


class WorkQueue(Generic[Item]):
    """Holds back all work until `start`, since nothing may be decided on half a picture."""

    def __init__(self) -> None:
        self._work: Callable[[Item], Awaitable[None]] | None = None
        self._woken: dict[Item, None] = {}
        self._tasks: dict[Item, asyncio.Task[None]] = {}
        self._timers: dict[Item, asyncio.TimerHandle] = {}

    def start(self, work: Callable[[Item], Awaitable[None]]) -> None:
        self._work = work
        for item in list(self._woken):
            self.wake(item)

    def stop(self) -> None:
        self._work = None
        for task in self._tasks.values():
            task.cancel()

    def wake(self, item: Item, delay: float = 0) -> None:
        """Only the earliest timer is kept, and a pass clears it: each pass asks anew for its next."""
        if delay > 0:
            loop, timer = asyncio.get_running_loop(), self._timers.get(item)
            if timer is None or timer.when() > loop.time() + delay:
                self._clear_timer(item)
                self._timers[item] = loop.call_later(delay, self.wake, item)
            return
        self._woken[item] = None
        if self._work and item not in self._tasks:
            self._tasks[item] = asyncio.create_task(self._drain(item, self._work))

    def _clear_timer(self, item: Item) -> None:
        if timer := self._timers.pop(item, None):
            timer.cancel()

    async def _drain(self, item: Item, work: Callable[[Item], Awaitable[None]]) -> None:
        pause = _FIRST_RETRY
        try:
            while item in self._woken:
                del self._woken[item]
                self._clear_timer(item)
                try:
                    await work(item)
                    pause = _FIRST_RETRY
                except Exception as error:
                    logger.warning(
                        "%s: %s; trying again", item, error, exc_info=not isinstance(error, ApiError)
                    )
                    self._woken[item] = None
                    await asyncio.sleep(pause)
                    pause = min(pause * 2, _LONGEST_RETRY)
                if item in self._woken:
                    await asyncio.sleep(0)
        finally:
            del self._tasks[item]


class Signals(Generic[Item]):
    """Wakes everyone who waits for an item to change."""

    def __init__(self) -> None:
        self._events: WeakValueDictionary[Item, asyncio.Event] = WeakValueDictionary()

    def fire(self, item: Item) -> None:
        if event := self._events.pop(item, None):
            event.set()

    async def until(self, item: Item, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Returns False if the time ran out first."""
        if condition():
            return True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._events.setdefault(item, asyncio.Event()).wait()
                return True
        return False


class Queues:
    """What is to be looked at again."""

    def __init__(self) -> None:
        self.trials: WorkQueue[Trial] = WorkQueue()
        self.workloads: WorkQueue[Workload] = WorkQueue()
        self.plan = asyncio.Event()
