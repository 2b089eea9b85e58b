"""`trialyard retry`."""

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, complete_names, job_argument
from trialyard.client import actions
from trialyard.client.cluster import in_cluster


@click.command("retry")
@job_argument
@click.argument("trials", metavar="[TRIAL]...", nargs=-1, shell_complete=complete_names("TrialGroup"))
@click.option("--memory", metavar="QUANTITY", help="Give each of their pods this much, such as 8Gi.")
@cluster_options
def command(name: str, trials: tuple[str, ...], memory: str | None, target: Target) -> None:
    """Run a job's failed trials again, with the same parameters. A finished job reopens.

    A TRIAL goes by its name or its number. With none, all that failed run again.
    """
    show(
        in_cluster(
            target, lambda cluster: actions.retry(cluster.api, cluster.namespace, name, trials, memory)
        )
    )
