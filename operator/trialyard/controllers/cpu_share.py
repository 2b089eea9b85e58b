"""Keeps one job's output from taking the event loop that all jobs share."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable
from typing import TypeVar
from weakref import WeakKeyDictionary

from trialyard.model.workload import Workload

Item = TypeVar("Item")

_SHARE = 0.3
_BURST_SECONDS = 0.02
# Another job's decision takes several turns of the loop, and may wait this long at each.
_SLICE_SECONDS = 0.0003


class CpuShare:
    """A bounded share of the loop's time. Nothing is dropped: a job over its share is only read later."""

    def __init__(self) -> None:
        self._paid_off_at = 0.0
        # So that a job's trials rest one after another, and its share does not grow with their number.
        self._resting = asyncio.Lock()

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
        async with self._resting:
            await asyncio.sleep(self._paid_off_at - time.monotonic() - _BURST_SECONDS / _SHARE)

    def _charge(self, began: float) -> None:
        self._paid_off_at = max(self._paid_off_at, began) + (time.monotonic() - began) / _SHARE


class CpuShares:
    def __init__(self) -> None:
        self._shares: WeakKeyDictionary[Workload, CpuShare] = WeakKeyDictionary()

    def of(self, workload: Workload) -> CpuShare:
        return self._shares.get(workload) or self._shares.setdefault(workload, CpuShare())
