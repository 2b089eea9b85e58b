"""`trialyard suspend`."""

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, job_argument
from trialyard.client import actions
from trialyard.client.cluster import in_cluster


@click.command("suspend")
@job_argument
@cluster_options
def command(name: str, target: Target) -> None:
    """Have a job's trials save, give up their pods and wait."""
    show(in_cluster(target, lambda cluster: actions.suspend(cluster.api, cluster.namespace, name)))
