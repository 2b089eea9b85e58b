"""Memory limits, by polling: there are no cgroups without root."""

import asyncio
import mmap
import re
import time
from collections.abc import Callable

from trialyard.sandbox.processes import read_proc, tree_of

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
            for pid, (limit, on_excess) in self._limits.items():
                tree = tree_of(pid)
                if sum(map(_anonymous, tree)) > limit and sum(map(_own_share, tree)) > limit:
                    on_excess()
            await asyncio.sleep(max(_SHORTEST_PAUSE, (time.process_time() - began) / _SHARE_OF_A_CORE))


def _anonymous(pid: int) -> int:
    """Quick, but counts pages that a fork shares once for each process. Mapped files can be evicted."""
    pages = read_proc(pid, "statm").split()
    return (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE if pages else 0


def _own_share(pid: int) -> int:
    found = re.search(rb"Pss_Anon:\s+(\d+) kB", read_proc(pid, "smaps_rollup"))
    return int(found[1]) * 1024 if found else _anonymous(pid)
