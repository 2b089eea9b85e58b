"""`trialyard status`."""

import json
import time

import click

from trialyard.api.base import Json
from trialyard.cli import status_screen
from trialyard.cli.console import show, show_json
from trialyard.cli.options import output_option
from trialyard.cli.source import read, source_options
from trialyard.cli.status_watch import follow, view_of
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.client.reading import InFolder, Source
from trialyard.kube.kinds import TUNING_JOB, Kind
from trialyard.results.cluster import read_trials
from trialyard.results.job import Job, Trial
from trialyard.results.watch import watching


@click.command("status")
@click.option("-w", "--watch", is_flag=True, help="Follow it until it ends.")
@output_option()
@source_options
def command(watch: bool, output: str, source: Source) -> None:
    """Show a job's progress, its leading trials, and why the rest wait.

    JOB may also be a TrialGroup. With --watch and -o json, each change is one line of JSON.
    """
    if isinstance(source, InFolder):
        if watch:
            raise click.UsageError("--watch follows a cluster, so it takes no --from.")
        found = read(source, whole=False)
        if output == "json":
            show_json(found.job.stored_status)
        else:
            show(status_screen.job_screen(found.job, found.trials, found.now))
        return

    async def answer(cluster: Cluster) -> None:
        kind, stored = await cluster.job_or_trial(source.name)
        if watch and output == "json":
            await _print_changes(cluster, kind, stored)
        elif watch:
            await follow(cluster, kind, stored)
        elif output == "json":
            show_json(_status(kind, stored))
        elif kind == TUNING_JOB:
            job = Job.read(stored)
            show(status_screen.job_screen(job, await read_trials(cluster.api, job, whole=False), time.time()))
        else:
            show(status_screen.group_screen(Trial.read(stored)))

    in_cluster(source.target, answer)


def _status(kind: Kind, stored: Json) -> Json:
    status: Json = stored.get("status", {})
    return Job.read(stored).stored_status if kind == TUNING_JOB and status.get("best") else status


async def _print_changes(cluster: Cluster, kind: Kind, stored: Json) -> None:
    async with watching(cluster.api, kind, stored) as watched:
        printed = None
        while True:
            if (status := _status(kind, watched.stored)) != printed:
                click.echo(json.dumps(printed := status))
            if view_of(kind, watched).ended:
                return
            await watched.change()
