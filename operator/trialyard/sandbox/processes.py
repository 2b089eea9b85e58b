"""Process trees on Linux, without root or cgroups.

Every process that the sandbox starts adopts its own orphans, as PID 1 of a container does. So its
descendants reach us only once it has ended, and any child of ours that we did not start is a leftover.
"""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator
from pathlib import Path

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


def read_proc(pid: int | str, name: str) -> bytes:
    """A file of /proc/<pid>; empty if the process is gone or not ours."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def handles(pid: int, number: signal.Signals) -> bool:
    """Whether the process catches the signal, or blocks it in order to wait for it."""
    lines = read_proc(pid, "status").splitlines()
    masks = (int(line.split()[1], 16) for line in lines if line.startswith((b"SigCgt:", b"SigBlk:")))
    return any(mask >> (number - 1) & 1 for mask in masks)


def _all_pids() -> Iterator[int]:
    return (int(name) for name in os.listdir("/proc") if name.isdigit())


_KERNEL_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()


def children_of(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        return [other for other in _all_pids() if b"\nPPid:\t%d\n" % pid in read_proc(other, "status")]
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for thread in threads for child in read_proc(pid, f"task/{thread}/children").split()]


def tree_of(pid: int) -> list[int]:
    tree = [pid]
    for member in tree:
        tree.extend(children_of(member))
    return tree


def kill_descendants() -> None:
    """Returns when this process, which must adopt orphans, has no descendant left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for child in children_of(os.getpid()):
                send(child, signal.SIGKILL)
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def carries(pid: int, variable: str, value: str) -> bool:
    """Whether a process is alive, and was started with this variable."""
    return f"{variable}={value}".encode() in read_proc(pid, "environ").split(b"\0")


def carrying(variable: str, value: str) -> list[int]:
    return [pid for pid in _all_pids() if carries(pid, variable, value)]
