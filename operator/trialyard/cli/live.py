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
from trialyard.cli import overview
from trialyard.cli.analysis.job import Trial
from trialyard.cli.cluster import Cluster, watch_trouble
from trialyard.cli.console import Harmless, make_console, show
from trialyard.cli.jobs import Deleted, Followed, following, job_from
from trialyard.cli.text import assignments, number, one_line
from trialyard.kube.kinds import TUNING_JOB, Kind

_FRAME_SECONDS = 0.25
_TICK_SECONDS = 1.0
_LINE_SECONDS = 2.0
_CATCH_UP_SECONDS = 2.0

# A topic's line is printed when its key changes: (topic, key, line).
News = tuple[str, object, str]


class Picture(ABC):
    """What is being followed, at one moment."""

    ended: bool
    succeeded: bool
    # Whether the trials' watch has shown all that the job's status counts.
    caught_up = True

    @abstractmethod
    def screen(self) -> RenderableType: ...

    @abstractmethod
    def news(self) -> Iterator[News]: ...


class JobPicture(Picture):
    def __init__(self, followed: Followed) -> None:
        self.job = job_from(followed.stored)
        self.trials = followed.trials.values()
        self.ended = self.job.ended
        self.succeeded = self.ended and self.job.status.phase == JobPhase.SUCCEEDED
        self.caught_up = not self.ended or all(trial.status.phase.ended for trial in self.trials)

    def screen(self) -> RenderableType:
        return overview.job_overview(self.job, self.trials, time.time())

    def news(self) -> Iterator[News]:
        job, now = self.job, time.time()
        status = job.status
        timing = overview.timing(job, self.trials, now)
        line = f"{status.phase} {timing}: {overview.done_of_total(job)}; {overview.counts(job)}"
        yield "progress", (status.phase, status.trials), line
        if best := status.best:
            found = f"{job.metric}={number(best.value)} at step {number(best.step)}"
            yield (
                "best",
                (best.trial, best.value),
                f"Best: {best.trial}, {found}: {assignments(job.ordered(best.params))}",
            )
        for label, text in overview.remarks(job, self.trials, now):
            # A wait's numbers change with every trial; its reason seldom does.
            key = status.waiting.reason if label == "Waiting" and status.waiting else text
            yield label, key, f"{label}: {text}"


class GroupPicture(Picture):
    def __init__(self, followed: Followed) -> None:
        self.trial = Trial.read(followed.stored)
        self.ended = self.trial.status.phase.ended
        self.succeeded = self.trial.status.phase == TrialPhase.SUCCEEDED

    def screen(self) -> RenderableType:
        return overview.group_overview(self.trial)

    def news(self) -> Iterator[News]:
        facts = [f"{label.lower()} {text}" for label, text in overview.group_facts(self.trial) if text]
        line = "; ".join([self.trial.status.phase, *facts])
        yield "progress", line, line


def picture_of(kind: Kind, followed: Followed) -> Picture:
    return JobPicture(followed) if kind == TUNING_JOB else GroupPicture(followed)


async def follow(
    cluster: Cluster,
    kind: Kind,
    stored: Json,
    *,
    stderr: bool = False,
    check: Callable[[Json], None] | None = None,
) -> tuple[Picture, Json]:
    """Returns the last picture and the object as it ended. `check` sees each state, and may raise."""
    async with following(cluster, kind, stored) as followed:
        with _display(stderr) as draw:
            while not (picture := picture_of(kind, followed)).ended:
                draw(picture)
                if check:
                    check(followed.stored)
                await asyncio.sleep(_FRAME_SECONDS)
                try:
                    await followed.change(_TICK_SECONDS)
                except Deleted:
                    if not picture_of(kind, followed).ended:
                        raise
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await followed.until(lambda: picture_of(kind, followed).caught_up)
        except (TimeoutError, Deleted):
            pass
        picture = picture_of(kind, followed)
    show(picture.screen(), stderr=stderr)
    return picture, followed.stored


@contextmanager
def _display(stderr: bool) -> Iterator[Callable[[Picture], None]]:
    console = make_console(stderr=stderr)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _PlainLines(stderr).draw
        return
    with Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as live:
        try:
            yield lambda picture: live.update(Harmless(_with_trouble(picture.screen())), refresh=True)
        except BaseException:
            live.transient = False  # after Ctrl-C, the last state stays on the screen
            raise


def _with_trouble(screen: RenderableType) -> RenderableType:
    return Group(screen, "", warning) if (warning := watch_trouble.warning) else screen


class _PlainLines:
    def __init__(self, stderr: bool) -> None:
        self._stderr = stderr
        self._said: dict[str, object] = {}
        self._quiet_until = 0.0

    def draw(self, picture: Picture) -> None:
        if time.monotonic() < self._quiet_until:
            return
        warning = watch_trouble.warning
        for topic, key, line in [*picture.news(), ("trouble", bool(warning), warning or "")]:
            if self._said.get(topic) != key:
                self._said[topic] = key
                if not line:
                    continue
                self._quiet_until = time.monotonic() + _LINE_SECONDS
                show(f"{time.strftime('%H:%M:%S')}  {one_line(line)}", stderr=self._stderr)
