"""A run as `run` and `rerun` show it: a live screen, and then the best trial."""

import sys

import click

from trialyard.cli.best import show_best
from trialyard.cli.console import show, show_json
from trialyard.cli.errors import Failure
from trialyard.cli.progress_bar import progress_bar
from trialyard.cli.status_watch import follow
from trialyard.client.apply import Applied
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.client.run import Check, Run
from trialyard.client.submit import Submission
from trialyard.client.target import Target
from trialyard.kube.kinds import TUNING_JOB
from trialyard.results.cluster import read_best_trial
from trialyard.results.job import Job


class ShownRun(Run):
    def __init__(self, submission: Submission, *, as_json: bool) -> None:
        super().__init__(submission)
        self.as_json = as_json
        self.failures: list[str] = []

    def say(self, text: str, *, stderr: bool = False) -> None:
        show(text, stderr=stderr or self.as_json)

    def fail_if_any_did(self) -> None:
        if self.failures:
            raise Failure("; ".join(self.failures))

    async def _apply(self, cluster: Cluster) -> list[Applied]:
        with progress_bar("Uploading the code") as progress:
            return await self.submission.apply(cluster, progress)

    async def _follow(self, cluster: Cluster, applied: Applied, check: Check | None) -> None:
        view, stored = await follow(
            cluster,
            applied.kind,
            applied.stored,
            stderr=self.as_json,
            before_best=not self.as_json,
            check=check,
        )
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


def run_in_cluster(run: Run, target: Target) -> None:
    try:
        in_cluster(target, run.to_the_end)
    except KeyboardInterrupt:
        _say_how_to_come_back(run, target)
        raise


def _say_how_to_come_back(run: Run, target: Target) -> None:
    for each in run.unfinished:
        metadata = each.stored["metadata"]
        there = target._replace(namespace=metadata["namespace"])
        show(f"\n{metadata['name']} goes on running in the cluster. To come back to it:", stderr=True)
        click.echo(f"  {there.command('status', metadata['name'], '--watch')}", err=True)
        show("To delete it:", stderr=True)
        click.echo(
            f"  {there.command('delete', each.kind.name.lower(), metadata['name'], program='kubectl')}",
            err=True,
        )
