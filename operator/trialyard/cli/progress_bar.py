"""Shows a transfer on standard error: a bar on a terminal, and elsewhere a line now and then."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.filesize import decimal

from trialyard.cli.console import make_console, show
from trialyard.client.progress import Progress

_LINE_SECONDS = 10


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Nothing shows before the first call."""
    columns = label, bars.BarColumn(), bars.DownloadColumn(), bars.TransferSpeedColumn()
    bar = bars.Progress(*columns, console=make_console(stderr=True), transient=True, redirect_stdout=False)
    task, next_line_at = bar.add_task(label, total=None), 0.0

    def update(done: int, total: int) -> None:
        nonlocal next_line_at
        if sys.stderr.isatty():
            bar.start()
            bar.update(task, completed=done, total=total or None)
        elif total and (time.monotonic() >= next_line_at or done == total):
            next_line_at = time.monotonic() + _LINE_SECONDS
            show(f"{label}: {decimal(done)} of {decimal(total)}", stderr=True)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
