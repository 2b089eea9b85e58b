"""`trialyard resume`."""

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, job_argument
from trialyard.client import actions
from trialyard.client.cluster import in_cluster


@click.command("resume")
@job_argument
@cluster_options
def command(name: str, target: Target) -> None:
    """Let a suspended job go on, or a stopped one with the trials that it has not started."""
    show(in_cluster(target, lambda cluster: actions.resume(cluster.api, cluster.namespace, name)))
