"""A namespace's jobs, and the trials of those that are being looked at, kept current by watches."""

import asyncio
import itertools
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from trialyard.api.base import Json
from trialyard.api.names import JOB_LABEL
from trialyard.client.cluster import Cluster
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.kube.watch import Watch
from trialyard.results.job import Job, ReadError, Trial

_MOST_JOBS_FOLLOWED = 4
# The points of a job's curves that are held in memory, and the fewest of one curve.
_MOST_POINTS, _FEWEST_POINTS = 100_000, 12
_NOT_SHOWN = ("rungs", "logTail", "conditions")
_versions = itertools.count()


class _Following:
    def __init__(self, watch: Watch) -> None:
        self.synced = watch.synced
        self.task = asyncio.create_task(watch.run())

    async def listed(self, timeout: float | None = None) -> None:
        """Waits for the first list, and raises its refusal."""
        if not self.synced.is_set():
            synced = asyncio.create_task(self.synced.wait())
            await asyncio.wait([synced, self.task], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            synced.cancel()
        if self.task.done() and not self.task.cancelled():
            self.task.result()


class LiveTrials(_Following):
    def __init__(self, cluster: Cluster, job: Job) -> None:
        self.job = job
        self.trials: dict[str, Trial] = {}
        self.version = next(_versions)
        label = f"{JOB_LABEL}={job.name}"
        super().__init__(Watch(cluster.api, TRIAL_GROUP, self.put, self._drop, [cluster.namespace], label))

    def set_job(self, job: Job) -> None:
        self.job, self.version = job, next(_versions)

    def put(self, stored: Json) -> None:
        status = {key: value for key, value in (stored.get("status") or {}).items() if key not in _NOT_SHOWN}
        status["attempts"] = status.get("attempts", [])[-1:]
        if history := status.get("history"):
            count = max(1, self.job.status.total or 0, len(self.trials))
            stride = math.ceil(len(history) / max(_FEWEST_POINTS, _MOST_POINTS // count))
            status["history"] = [*history[:-1:stride], history[-1]]
        trial = replace(Trial.read(stored | {"status": status}), stored=None)
        if self.job.owns(trial):
            self.trials[trial.name], self.version = trial, next(_versions)

    def _drop(self, _namespace: str, name: str) -> None:
        self.trials.pop(name, None)
        self.version = next(_versions)


class LiveJobs(_Following):
    """Use `following_jobs`."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.jobs: dict[str, Job | ReadError] = {}
        # The one looked at last stands last.
        self.followed: dict[str, LiveTrials] = {}
        super().__init__(Watch(cluster.api, TUNING_JOB, self._put, self._drop, [cluster.namespace]))

    def job(self, name: str) -> Job:
        job = self.jobs.get(name)
        if job is None:
            raise self.cluster.no_such(TUNING_JOB, name)
        if isinstance(job, ReadError):
            raise ReadError(str(job))
        return job

    def trials_of(self, name: str) -> LiveTrials:
        job = self.job(name)
        live = self.followed.pop(name, None)
        self.followed[name] = live if live and not live.task.done() else LiveTrials(self.cluster, job)
        if len(self.followed) > _MOST_JOBS_FOLLOWED:
            self.followed.pop(next(iter(self.followed))).task.cancel()
        return self.followed[name]

    def _put(self, stored: Json) -> None:
        name = stored["metadata"]["name"]
        try:
            self.jobs[name] = job = Job.read(stored)
        except ReadError as error:
            self.jobs[name] = error
        else:
            if live := self.followed.get(name):
                live.set_job(job)

    def _drop(self, _namespace: str, name: str) -> None:
        self.jobs.pop(name, None)
        if live := self.followed.pop(name, None):
            live.task.cancel()


@asynccontextmanager
async def following_jobs(cluster: Cluster) -> AsyncIterator[LiveJobs]:
    live = LiveJobs(cluster)
    try:
        await live.listed()
        yield live
    finally:
        tasks = [each.task for each in (live, *live.followed.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
