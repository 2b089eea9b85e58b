"""Installs conda-forge packages: `python -m trialyard.sandbox.download PREFIX PACKAGE...`.

It is a process of its own, and skips Python's shutdown, because rattler's threads can crash that.
"""

import asyncio
import os
import sys

import rattler
from rattler.exceptions import SolverError

from trialyard.sandbox.binaries import NOT_OFFERED


async def _install(prefix: str, *packages: str) -> int:
    try:
        records = await rattler.solve(
            ["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no base class
        print(error, file=sys.stderr, flush=True)
        return NOT_OFFERED if isinstance(error, SolverError) else 1
    return 0


if __name__ == "__main__":
    os._exit(asyncio.run(_install(*sys.argv[1:])))
