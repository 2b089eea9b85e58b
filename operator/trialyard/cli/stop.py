"""`trialyard stop`."""

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, complete_names
from trialyard.client import actions
from trialyard.client.cluster import in_cluster


@click.command("stop")
@click.argument("name", metavar="JOB|TRIAL", shell_complete=complete_names("TuningJob", "TrialGroup"))
@cluster_options
def command(name: str, target: Target) -> None:
    """End a job now, with the best that it has; or end one trial. Trials save first."""
    show(in_cluster(target, lambda cluster: actions.stop(cluster.api, cluster.namespace, name)))
