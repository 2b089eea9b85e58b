"""`trialyard logs`."""

import os
import sys

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, complete_names
from trialyard.cli.terminal_text import TerminalText
from trialyard.client.claim_storage import IMAGE_VARIABLE
from trialyard.client.cluster import in_cluster
from trialyard.client.logs import TrialLog
from trialyard.manifests.definition import Access
from trialyard.results.text import one_line

reader_image_option = click.option(
    "--reader-image",
    default=Access().helper_image,
    envvar=IMAGE_VARIABLE,
    show_default=True,
    metavar="IMAGE",
    help="The image of the pod that reads from the shared volume.",
)


@click.command("logs")
@click.argument("name", metavar="TRIAL", shell_complete=complete_names("TrialGroup"))
@click.option(
    "-f", "--follow", is_flag=True, help="Go on printing, through every attempt, until the trial ends."
)
@click.option("--pod", metavar="NAME", help="Another pod of a running group; by default its first.")
@reader_image_option
@cluster_options
def command(name: str, follow: bool, pod: str | None, reader_image: str, target: Target) -> None:
    """Print a trial's own output, also from a pod that it shares with other trials.

    For a finished trial, it is the whole log where the SDK kept it on the shared volume, or where its pod has
    stayed: for the ten best trials and the ten latest failures. Of the others it is the last lines.
    """
    terminal = TerminalText(colour=not os.environ.get("NO_COLOR")) if sys.stdout.isatty() else None

    def output(data: bytes) -> None:
        click.echo(terminal.feed(data) if terminal else data, nl=False)

    def say(text: str) -> None:
        show(one_line(text), stderr=True)

    in_cluster(
        target, lambda cluster: TrialLog(cluster, name, pod, reader_image, output, say).print(follow=follow)
    )
