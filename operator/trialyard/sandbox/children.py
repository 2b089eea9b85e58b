"""Starting processes from the event loop, and leaving nothing of them when they end."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from trialyard.sandbox import processes


class Child:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._ended = asyncio.Event()
        self.pid = process.pid

    def send(self, number: signal.Signals) -> None:
        if not self._ended.is_set():
            processes.send(self.pid, number)

    async def wait(self) -> int:
        """The exit code as a shell or a container runtime gives it: 128 + N after signal N."""
        await self._ended.wait()
        code = self._process.returncode
        return code if code >= 0 else 128 - code

    def reaped(self, wait_status: int) -> None:
        self._process.returncode = os.waitstatus_to_exitcode(wait_status)
        self._ended.set()


def _prepare_child() -> None:
    processes.adopt_orphans()
    processes.signal_when_parent_dies(signal.SIGKILL)


class Children:
    """Owns every child of this process."""

    def __init__(self) -> None:
        self._running: dict[int, Child] = {}
        processes.adopt_orphans()
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | str,
        env: Mapping[str, str],
        stdout: int,
        stderr: int,
        stdin: int = subprocess.DEVNULL,
    ) -> Child:
        child = Child(
            subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=_prepare_child,
            )
        )
        self._running[child.pid] = child
        return child

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if child := self._running.pop(ended[0], None):
                    child.reaped(ended[1])
        except ChildProcessError:
            return
        # Each leftover's death brings us here again, with its own children.
        for leftover in psutil.Process().children():
            if leftover.pid not in self._running:
                processes.send(leftover.pid, signal.SIGKILL)
