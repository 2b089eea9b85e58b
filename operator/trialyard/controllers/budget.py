"""Keeps one job's output from taking the event loop that all jobs share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARE = 0.2
_BURST_SECONDS = 0.05


class CpuBudget:
    """A leaky bucket of processor time. Nothing is dropped: a job over its share is only read later."""

    __slots__ = ("_paid_off_at",)

    def __init__(self) -> None:
        self._paid_off_at = 0.0

    @contextmanager
    def spend(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            self._paid_off_at = (
                max(self._paid_off_at, time.monotonic()) + (time.thread_time() - began) / _SHARE
            )

    def rest(self) -> float:
        """How long to wait before taking more."""
        return max(0.0, self._paid_off_at - time.monotonic() - _BURST_SECONDS / _SHARE)
