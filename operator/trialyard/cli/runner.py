"""One `trialyard run`: apply the documents, follow each job to its end, and say how it went."""

import sys
from collections.abc import Callable
from dataclasses import replace

from trialyard.api.base import Json
from trialyard.cli.best import show_best
from trialyard.cli.console import show, show_json
from trialyard.cli.progress_bar import progress_bar
from trialyard.cli.status_watch import follow
from trialyard.client.apply import Applied
from trialyard.client.cluster import Cluster
from trialyard.client.submit import Submission
from trialyard.kube.kinds import TUNING_JOB
from trialyard.results.cluster import read_best_trial
from trialyard.results.job import Job


class Run:
    def __init__(self, submission: Submission, *, as_json: bool) -> None:
        self._submission = submission
        self.file, self.documents = submission.source, submission.documents
        self.as_json = as_json
        self.started: list[Applied] = []
        self.unfinished: list[Applied] = []
        self.failures: list[str] = []

    async def to_the_end(self, cluster: Cluster, check: Callable[[Json], None] | None = None) -> None:
        """`check` sees each state of each job, and may give up on it by raising."""
        with progress_bar("Uploading the code") as progress:
            written = await self._submission.apply(cluster, progress)
        for applied in written:
            show(str(applied), stderr=self.as_json)
            if applied.is_ours:
                self.started.append(applied)
                self.unfinished.append(applied)
        for applied in self.started:
            there = replace(cluster, namespace=applied.stored["metadata"]["namespace"])
            await self._follow(there, applied, check)

    async def _follow(self, cluster: Cluster, applied: Applied, check: Callable[[Json], None] | None) -> None:
        view, stored = await follow(cluster, applied.kind, applied.stored, stderr=self.as_json, check=check)
        self.unfinished.remove(applied)
        status = stored["status"]
        if not view.succeeded:
            ended = (
                c for c in status.get("conditions", ()) if c["type"] == "Failed" and c["status"] == "True"
            )
            reason = next(ended, status).get("reason", "no reason given")
            self.failures.append(f"{stored['metadata']['name']} ended as {status['phase']} ({reason})")
        if self.as_json:
            show_json(view.status)
        elif applied.kind == TUNING_JOB:
            job = Job.read(stored)
            # Off a terminal the output is a log, such as CI's, which others read.
            if winner := await read_best_trial(cluster.api, job, env_values=sys.stdout.isatty()):
                show()
                show_best(job, winner)
