"""Reads a job from a cluster or from a results folder, to the same effect."""

import time
from dataclasses import dataclass
from pathlib import Path

from trialyard.client.cluster import Cluster, in_cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.target import Target
from trialyard.kube.kinds import TUNING_JOB
from trialyard.results.cluster import read_trials
from trialyard.results.job import Job, ReadError
from trialyard.results.saved import Snapshot, read_folder


@dataclass(frozen=True)
class InCluster:
    target: Target
    name: str

    def read(self, *, whole: bool = True) -> Snapshot:
        """Without `whole`, trials have no curves and no lineage."""

        async def read(cluster: Cluster) -> Snapshot:
            job = Job.read(await cluster.get(TUNING_JOB, self.name))
            return Snapshot(job, await read_trials(cluster.api, job, whole=whole), time.time())

        return in_cluster(self.target, read)

    def command(self, name: str) -> str:
        return self.target.command(name, self.name)


@dataclass(frozen=True)
class InFolder:
    path: Path
    # The job that it is expected to hold.
    name: str | None = None

    def read(self, *, whole: bool = True) -> Snapshot:
        try:
            found = read_folder(self.path, whole=whole)
        except ReadError as error:
            raise TrialyardError(str(error)) from error
        except OSError as error:
            raise TrialyardError(f"cannot read {error.filename or self.path}: {error.strerror}") from error
        if self.name not in (None, found.job.name):
            raise TrialyardError(f"{self.path} holds the results of {found.job.name}, not of {self.name}")
        return found

    def command(self, name: str) -> str:
        return Target().command(name, "--from", str(self.path))


Source = InCluster | InFolder
