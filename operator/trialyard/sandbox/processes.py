"""Process trees on Linux, without root or cgroups.

Every process that the sandbox starts adopts its own orphans, as PID 1 of a container does. So its
descendants reach us only once it has ended, and any child of ours that we did not start is a leftover.
"""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    ctypes.pythonapi.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def signal_when_parent_dies(number: signal.Signals) -> None:
    _prctl(_PR_SET_PDEATHSIG, number)


def send(pid: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def handles(pid: int, number: signal.Signals) -> bool:
    """Whether the process catches the signal, or blocks it to wait for it. psutil does not tell."""
    with contextlib.suppress(OSError):
        masks = re.findall(rb"Sig(?:Cgt|Blk):\s+(\w+)", Path(f"/proc/{pid}/status").read_bytes())
        return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)
    return False


def kill_descendants() -> None:
    """Returns when this process, which must adopt orphans, has no descendant left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for child in psutil.Process().children():
                send(child.pid, signal.SIGKILL)
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def carries(pid: int, variable: str, value: str) -> bool:
    """Whether a process is alive, and was started with this variable."""
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).environ().get(variable) == value
    return False


def carrying(variable: str, value: str) -> list[int]:
    return [pid for pid in psutil.pids() if carries(pid, variable, value)]
