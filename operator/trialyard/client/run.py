"""One run of a manifest: apply its documents, and follow each job to its end."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace

from trialyard.api.base import Json
from trialyard.client.apply import Applied
from trialyard.client.cluster import Cluster
from trialyard.client.submit import Submission
from trialyard.kube.kinds import TUNING_JOB
from trialyard.results import summary
from trialyard.results.job import Job
from trialyard.results.text import number, one_line, visible
from trialyard.results.watch import Deleted, watching

# Sees each state of a job, and may give up on it by raising.
Check = Callable[[Json], None]
_LINE_SECONDS = 5.0


class Run:
    """It tells of its progress in plain lines on standard error."""

    def __init__(self, submission: Submission, *, quiet: bool = False) -> None:
        self.submission, self._quiet = submission, quiet
        self.started: list[Applied] = []
        self.unfinished: list[Applied] = []

    def say(self, text: str, *, stderr: bool = False) -> None:
        if not self._quiet:
            print(visible(text), file=sys.stderr, flush=True)

    async def to_the_end(self, cluster: Cluster, check: Check | None = None) -> None:
        for applied in await self._apply(cluster):
            self.say(str(applied))
            if applied.is_ours:
                self.started.append(applied)
                self.unfinished.append(applied)
        for applied in self.started:
            await self._follow(
                replace(cluster, namespace=applied.stored["metadata"]["namespace"]), applied, check
            )

    async def _apply(self, cluster: Cluster) -> list[Applied]:
        return await self.submission.apply(cluster)

    async def _follow(self, cluster: Cluster, applied: Applied, check: Check | None) -> None:
        await until_ended(cluster, applied.stored, quiet=self._quiet, check=check)
        self.unfinished.remove(applied)


async def until_ended(cluster: Cluster, stored: Json, *, quiet: bool, check: Check | None = None) -> Job:
    said, quiet_until = None, 0.0
    async with watching(cluster.api, TUNING_JOB, stored, trials=False) as watched:
        while True:
            job = Job.read(watched.stored)
            if not quiet and (job.ended or time.monotonic() > quiet_until):
                remarks = dict(summary.remarks(job, (), time.time()))
                state = (
                    job.status.phase,
                    job.status.done,
                    job.status.waiting and job.status.waiting.reason,
                    set(remarks),
                )
                if state != said:
                    said, quiet_until = state, time.monotonic() + _LINE_SECONDS
                    print(
                        one_line(". ".join([headline(job), *map(": ".join, remarks.items())])),
                        file=sys.stderr,
                        flush=True,
                    )
            if job.ended:
                return job
            if check:
                check(watched.stored)
            try:
                await watched.change(_LINE_SECONDS)
            except Deleted:
                if not Job.read(watched.stored).ended:
                    raise


def headline(job: Job) -> str:
    best = f"; best {job.metric}={number(job.status.best.value)}" if job.status.best else ""
    return f"{job.name} {job.status.phase}: {summary.counts(job)}{best}"
