"""Follows a job or a lone TrialGroup to its end: redrawn on a terminal, else as plain lines."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live

from trialyard.api.base import Json
from trialyard.api.status import JobPhase, TrialPhase
from trialyard.cli import status_screen
from trialyard.cli.console import Escaped, make_console, show
from trialyard.client.cluster import Cluster, watch_errors
from trialyard.kube.kinds import TUNING_JOB, Kind
from trialyard.results import summary
from trialyard.results.job import Job, Trial
from trialyard.results.text import assignments, number, one_line
from trialyard.results.watch import Deleted, Watched, watching

_FRAME_SECONDS = 0.25
_TICK_SECONDS = 1.0
_LINE_SECONDS = 2.0
_CATCH_UP_SECONDS = 2.0

# A topic's line is printed when its key changes: (topic, key, line).
Update = tuple[str, object, str]


class View(ABC):
    """What is being watched, at one moment."""

    ended: bool
    succeeded: bool
    status: Json
    # Whether the trials' watch has shown all that the job's status counts.
    caught_up = True

    @abstractmethod
    def screen(self, *, before_best: bool = False) -> RenderableType: ...

    @abstractmethod
    def updates(self) -> Iterator[Update]: ...


class JobView(View):
    def __init__(self, watched: Watched) -> None:
        self.job = Job.read(watched.stored)
        self.status = self.job.stored_status
        self.trials = watched.trials.values()
        self.ended = self.job.ended
        self.succeeded = self.ended and self.job.status.phase == JobPhase.SUCCEEDED
        self.caught_up = not self.ended or all(trial.status.phase.ended for trial in self.trials)

    def screen(self, *, before_best: bool = False) -> RenderableType:
        return status_screen.job_screen(self.job, self.trials, time.time(), before_best=before_best)

    def updates(self) -> Iterator[Update]:
        job, now = self.job, time.time()
        status = job.status
        timing = status_screen.timing(job, self.trials, now)
        line = f"{status.phase} {timing}: {status_screen.done_of_total(job)}; {summary.counts(job)}"
        yield "progress", (status.phase, status.trials), line
        if best := status.best:
            found = f"{job.metric}={number(best.value)} at step {number(best.step)}"
            yield (
                "best",
                (best.trial, best.value),
                f"Best: {best.trial}, {found}: {assignments(job.ordered(best.params))}",
            )
        for label, text in summary.remarks(job, self.trials, now):
            # A wait's numbers change with every trial; its reason seldom does.
            key = status.waiting.reason if label == "Waiting" and status.waiting else text
            topic = f"{label} {text.split()[0]}" if label == "Warning" else label
            yield topic, key, f"{label}: {text}"


class GroupView(View):
    def __init__(self, watched: Watched) -> None:
        self.trial, self.status = Trial.read(watched.stored), watched.stored.get("status", {})
        self.ended = self.trial.status.phase.ended
        self.succeeded = self.trial.status.phase == TrialPhase.SUCCEEDED

    def screen(self, *, before_best: bool = False) -> RenderableType:
        return status_screen.group_screen(self.trial)

    def updates(self) -> Iterator[Update]:
        facts = [f"{label.lower()} {text}" for label, text in status_screen.group_facts(self.trial) if text]
        line = "; ".join([self.trial.status.phase, *facts])
        yield "progress", line, line


def view_of(kind: Kind, watched: Watched) -> View:
    return JobView(watched) if kind == TUNING_JOB else GroupView(watched)


async def follow(
    cluster: Cluster,
    kind: Kind,
    stored: Json,
    *,
    stderr: bool = False,
    before_best: bool = False,
    check: Callable[[Json], None] | None = None,
) -> tuple[View, Json]:
    """Returns the last view and the object as it ended. `check` sees each state, and may raise."""
    async with watching(cluster.api, kind, stored) as watched:
        with _display(stderr) as draw:
            while not (view := view_of(kind, watched)).ended:
                draw(view)
                if check:
                    check(watched.stored)
                await asyncio.sleep(_FRAME_SECONDS)
                try:
                    await watched.change(_TICK_SECONDS)
                except Deleted:
                    if not view_of(kind, watched).ended:
                        raise
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await watched.until(lambda: view_of(kind, watched).caught_up)
        except (TimeoutError, Deleted):
            pass
        view = view_of(kind, watched)
    show(view.screen(before_best=before_best), stderr=stderr)
    return view, watched.stored


@contextmanager
def _display(stderr: bool) -> Iterator[Callable[[View], None]]:
    console = make_console(stderr=stderr)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _PlainLines(stderr).draw
        return
    with Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as live:
        try:
            yield lambda view: live.update(Escaped(_with_watch_error(view.screen())), refresh=True)
        except BaseException:
            live.transient = False  # after Ctrl-C, the last state stays on the screen
            raise


def _with_watch_error(screen: RenderableType) -> RenderableType:
    return Group(screen, "", warning) if (warning := watch_errors.warning) else screen


class _PlainLines:
    def __init__(self, stderr: bool) -> None:
        self._stderr = stderr
        self._said: dict[str, object] = {}
        self._quiet_until = 0.0

    def draw(self, view: View) -> None:
        if time.monotonic() < self._quiet_until:
            return
        warning = watch_errors.warning
        for topic, key, line in [*view.updates(), ("trouble", bool(warning), warning or "")]:
            if self._said.get(topic) != key:
                self._said[topic] = key
                if not line:
                    continue
                self._quiet_until = time.monotonic() + _LINE_SECONDS
                show(f"{time.strftime('%H:%M:%S')}  {one_line(line)}", stderr=self._stderr)
