"""Spaces out work that would stall the event loop if it all began at once."""

import asyncio
from collections import deque
from collections.abc import Hashable


class RateLimiter:
    """Lets one through at each interval. The queues take turns, so a long one holds up no other."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._queues: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._resting = False

    def join(self, queue: Hashable) -> asyncio.Future[None]:
        """The turn is done when it has come. Cancel it to leave the queue."""
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(queue, deque()).append(turn)
        if not self._resting:
            self._admit()
        return turn

    def _admit(self) -> None:
        self._resting = False
        while self._queues and not self._resting:
            queue = next(iter(self._queues))
            waiting = self._queues.pop(queue)
            turn = waiting.popleft()
            if waiting:
                self._queues[queue] = waiting
            if not turn.cancelled():
                turn.set_result(None)
                self._resting = True
                asyncio.get_running_loop().call_later(self._interval, self._admit)
