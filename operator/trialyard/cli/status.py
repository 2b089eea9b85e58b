"""`trialyard status`."""

import json
import time

import click

from trialyard.api.base import Json
from trialyard.cli import overview
from trialyard.cli.analysis.job import Trial
from trialyard.cli.cluster import Cluster, in_cluster
from trialyard.cli.console import show, show_json
from trialyard.cli.jobs import following, job_from, read_trials
from trialyard.cli.live import follow, picture_of
from trialyard.cli.options import Target, cluster_options, job_argument, output_option
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind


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
            show_json(stored.get("status", {}))
        elif kind == TUNING_JOB:
            job = job_from(stored)
            show(overview.job_overview(job, await read_trials(cluster, job, whole=False), time.time()))
        else:
            show(overview.group_overview(Trial.read(stored)))

    in_cluster(target, answer)


async def _job_or_group(cluster: Cluster, name: str) -> tuple[Kind, Json]:
    for kind in (TUNING_JOB, TRIAL_GROUP):
        if stored := await cluster.find(kind, name):
            return kind, stored
    raise cluster.no_such(TUNING_JOB, name)


async def _print_changes(cluster: Cluster, kind: Kind, stored: Json) -> None:
    async with following(cluster, kind, stored) as followed:
        printed = None
        while True:
            if (status := followed.stored.get("status", {})) != printed:
                click.echo(json.dumps(printed := status))
            if picture_of(kind, followed).ended:
                return
            await followed.change()
