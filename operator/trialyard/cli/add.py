"""`trialyard add`."""

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, job_argument
from trialyard.client import actions
from trialyard.client.cluster import in_cluster


@click.command("add")
@job_argument
@click.argument("assignments", metavar="NAME=VALUE...", nargs=-1, required=True)
@cluster_options
def command(name: str, assignments: tuple[str, ...], target: Target) -> None:
    """Have a job try this point next, on top of its maxTrials. A finished job reopens.

    A parameter that is left out is drawn.
    """
    point: dict[str, str] = {}
    for word in assignments:
        parameter, equals, value = word.partition("=")
        if not equals or parameter in point:
            raise click.UsageError(
                f"{parameter} is given twice." if equals else f"{word!r} is not NAME=VALUE."
            )
        point[parameter] = value
    show(
        in_cluster(
            target, lambda cluster: actions.add(cluster.api, cluster.namespace, name, point, as_text=True)
        )
    )
