"""`trialyard status`."""

import json
import time

import click

from trialyard.api.base import Json
from trialyard.cli import status_screen
from trialyard.cli.console import show, show_json
from trialyard.cli.options import Target, cluster_options, job_argument, output_option
from trialyard.cli.status_watch import follow, view_of
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind
from trialyard.results.cluster import read_trials
from trialyard.results.job import Job, Trial
from trialyard.results.watch import watching


@click.command("status")
@job_argument
@click.option("-w", "--watch", is_flag=True, help="Follow it until it ends.")
@output_option()
@cluster_options
def command(name: str, watch: bool, output: str, target: Target) -> None:
    """Show a job's progress, its leading trials, and why the rest wait.

    JOB may also be a TrialGroup. With --watch and -o json, each change is one line of JSON.
    """

    async def answer(cluster: Cluster) -> None:
        kind, stored = await _job_or_group(cluster, name)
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

    in_cluster(target, answer)


async def _job_or_group(cluster: Cluster, name: str) -> tuple[Kind, Json]:
    for kind in (TUNING_JOB, TRIAL_GROUP):
        if stored := await cluster.find(kind, name):
            return kind, stored
    raise cluster.no_such(TUNING_JOB, name)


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
