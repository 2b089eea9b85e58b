"""Memory limits, by polling: there are no cgroups without root."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from pathlib import Path

import psutil

_SHORTEST_PAUSE = 0.1
_SHARE_OF_A_CORE = 0.02


class MemoryGuard:
    def __init__(self) -> None:
        self._limits: dict[int, tuple[int, Callable[[], None]]] = {}
        self._needed = asyncio.Event()

    def watch(self, pid: int, limit: int, on_excess: Callable[[], None]) -> None:
        self._limits[pid] = (limit, on_excess)
        self._needed.set()

    def forget(self, pid: int) -> None:
        self._limits.pop(pid, None)
        if not self._limits:
            self._needed.clear()

    async def run(self) -> None:
        while await self._needed.wait():
            began = time.process_time()
            children = _children_by_parent()
            for pid, (limit, on_excess) in self._limits.items():
                tree = [pid]
                for member in tree:
                    tree += children.get(member, ())
                if sum(map(_anonymous, tree)) > limit and sum(map(_own_share, tree)) > limit:
                    on_excess()
            await asyncio.sleep(max(_SHORTEST_PAUSE, (time.process_time() - began) / _SHARE_OF_A_CORE))


def _children_by_parent() -> dict[int, list[int]]:
    """For all containers at once: psutil reads every process of the computer to find any one's children."""
    children: dict[int, list[int]] = {}
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            children.setdefault(process.ppid(), []).append(process.pid)
    return children


def _anonymous(pid: int) -> int:
    """Quick, but counts pages that a fork shares once for each process. Mapped files can be evicted."""
    with contextlib.suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return memory.rss - memory.shared
    return 0


def _own_share(pid: int) -> int:
    """psutil's `pss` would count mapped files, such as PyTorch's libraries."""
    with contextlib.suppress(OSError):
        if found := re.search(r"Pss_Anon:\s+(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text()):
            return int(found[1]) * 1024
    return _anonymous(pid)
