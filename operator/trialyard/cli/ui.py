"""`trialyard ui`."""

import asyncio

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options
from trialyard.cli.web.server import serving
from trialyard.client.cluster import Cluster, in_cluster


@click.command("ui")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1; by default a free one."
)
@cluster_options
def command(port: int, target: Target) -> None:
    """Show the namespace's jobs, live, in a browser.

    Only this machine can connect. The address holds a secret: whoever has it acts with your rights.
    """

    async def serve(cluster: Cluster) -> None:
        async with serving(cluster, port) as address:
            click.echo(address)
            show(
                f"Open that address for the jobs of namespace {cluster.namespace}. Ctrl-C stops.", stderr=True
            )
            await asyncio.Event().wait()

    in_cluster(target, serve)
