"""SIGTERM: a request to save and leave while training, and to leave at once while waiting."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

EXIT_CODE = 128 + signal.SIGTERM


class Terminated(SystemExit):
    def __init__(self) -> None:
        super().__init__(EXIT_CODE)


class Termination:
    def __init__(self) -> None:
        self.requested = False
        self.on_request: Callable[[], None] | None = None
        self._waiting = False
        self._previous = signal.getsignal(signal.SIGTERM)
        if _in_main_thread():
            signal.signal(signal.SIGTERM, self._handle)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Raises Terminated if SIGTERM comes during the block, or came before it."""
        self._waiting = True
        try:
            if self.requested:
                raise Terminated
            yield
        finally:
            self._waiting = False

    def uninstall(self) -> None:
        if _in_main_thread() and signal.getsignal(signal.SIGTERM) == self._handle:
            signal.signal(signal.SIGTERM, self._previous or signal.SIG_DFL)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        first, self.requested = not self.requested, True
        if first and self.on_request:
            self.on_request()
        if callable(self._previous):
            self._previous(number, frame)
        if first and self._waiting:
            raise Terminated


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
