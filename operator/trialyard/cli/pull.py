"""`trialyard pull`."""

import signal
from pathlib import Path

import click

from trialyard.cli.console import show
from trialyard.cli.logs import reader_image_option
from trialyard.cli.options import Target, cluster_options, job_argument
from trialyard.cli.progress_bar import progress_bar
from trialyard.client.cluster import in_cluster
from trialyard.client.pull import pull
from trialyard.results.saved import CHECKPOINT
from trialyard.results.text import one_line


@click.command("pull")
@job_argument
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder. By default trialyard-results/JOB, or else JOB_2 and so on.",
)
@click.option("--no-checkpoint", is_flag=True, help="Fetch only the results.")
@reader_image_option
@cluster_options
def command(name: str, out: Path | None, no_checkpoint: bool, reader_image: str, target: Target) -> None:
    """Fetch a job's best checkpoint and its results into a folder.

    Nothing is overwritten, and the folder appears only once it is whole. `--from DIR` reads it.
    """
    # Ends as on Ctrl-C, which leaves no pod and no half of a folder.
    before = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with progress_bar("Fetching the checkpoint") as progress:
            pulled = in_cluster(
                target,
                lambda cluster: pull(
                    cluster, name, out, checkpoint=not no_checkpoint, progress=progress, image=reader_image
                ),
            )
    finally:
        signal.signal(signal.SIGTERM, before)
    kept = sorted(each.name + "/" * each.is_dir() for each in pulled.path.iterdir())
    show(f"Kept in {pulled.path}/:\n  {'  '.join(kept)}")
    if (pulled.path / CHECKPOINT).is_dir():
        show(f"The best checkpoint is now {pulled.path / CHECKPOINT}")
    for note in pulled.notes:
        show(one_line(note))
