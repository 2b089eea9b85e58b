"""Sends this process's output, C libraries' and children's too, through the copier."""

from __future__ import annotations

import fcntl
import marshal
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from trialyard_sdk import _output_copier
from trialyard_sdk._checkpoints import storage_error
from trialyard_sdk._errors import warn


def _pipe() -> tuple[int, int]:
    """Both ends numbered above the copier's own, so that handing them over overwrites none."""
    ends = os.pipe()
    read, write = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, _output_copier.REPLIES + 1) for end in ends)
    for end in ends:
        os.close(end)
    return read, write


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


class Output:
    def __init__(self) -> None:
        _flush()
        (output, into_copier), (orders, self._orders), (self._replies, replies) = _pipe(), _pipe(), _pipe()
        theirs = {
            output: _output_copier.OUTPUT,
            orders: _output_copier.ORDERS,
            replies: _output_copier.REPLIES,
        }
        os.posix_spawn(
            sys.executable,
            [sys.executable, "-I", "-S", _output_copier.__file__],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, end, number) for end, number in theirs.items()],
            # It ends when its input does, after the last line of a program that is being stopped.
            setsigmask=(signal.SIGTERM, signal.SIGINT, signal.SIGHUP),
        )
        self._originals = {number: os.dup(number) for number in (1, 2)}
        # One pipe for both streams keeps their lines in order.
        for number in self._originals:
            os.dup2(into_copier, number)
        for end in (*theirs, into_copier):
            os.close(end)

    def begin(self, trial: str, attempt: int, file: Path | None) -> None:
        """The trial can do without the file, since the pod's log has the same."""
        code, _ = self._switch(f"trialyard-sdk: begin {trial} attempt {attempt}", file)
        if code and file:
            warn(f"{storage_error(file, code)}; training goes on")

    def end(self, trial: str) -> str:
        """Returns the trial's last lines."""
        _, tail = self._switch(f"trialyard-sdk: end {trial}", None)
        return tail.decode(errors="ignore")

    def close(self) -> None:
        """Lets the copier catch up, since it is killed with the container once this process has ended."""
        with suppress(OSError, EOFError):
            self._order("", None)
        self._restore_streams()

    def _restore_streams(self) -> None:
        while self._originals:
            number, original = self._originals.popitem()
            os.dup2(original, number)
            os.close(original)

    def _switch(self, banner: str, file: Path | None) -> tuple[int, bytes]:
        try:
            return self._order(banner, file)
        except (OSError, EOFError):
            self._restore_streams()  # The copier was killed. The pod's log can do without it.
            print(banner, flush=True)
            return 0, b""

    def _order(self, banner: str, file: Path | None) -> tuple[int, bytes]:
        _flush()
        os.write(self._orders, marshal.dumps((banner, str(file) if file else None)))
        code, tail = marshal.loads(os.read(self._replies, 1 << 16))
        return code, tail
