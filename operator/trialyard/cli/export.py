"""`trialyard export`."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.cli.source import source_options
from trialyard.client.export.follow import Destination, export
from trialyard.client.export.mlflow import Mlflow
from trialyard.client.reading import Source
from trialyard.results.text import plural


@click.command("export")
@click.option("--mlflow", metavar="URI", help="An MLflow tracking server's address.")
@click.option(
    "--experiment",
    metavar="NAME",
    default="trialyard",
    envvar="MLFLOW_EXPERIMENT_NAME",
    help="The MLflow experiment, which is made if need be; by default trialyard.",
)
@click.option(
    "--tensorboard",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder for TensorBoard's --logdir.",
)
@click.option("-w", "--watch", is_flag=True, help="Go on until the job has ended and all of it has arrived.")
@source_options
def command(
    mlflow: str | None, experiment: str, tensorboard: Path | None, watch: bool, source: Source
) -> None:
    """Copy a job to MLflow or TensorBoard: a run for each trial, with its parameters and curves.

    Exporting again adds only what is new.
    """
    destinations: list[Destination] = []
    if tensorboard:
        if not find_spec("tensorboard"):
            raise Failure("--tensorboard needs TensorBoard: pip install tensorboard")
        from trialyard.client.export.tensorboard import TensorBoard

        destinations.append(TensorBoard(tensorboard.expanduser()))
    if mlflow is not None:
        destinations.append(Mlflow(mlflow, experiment))
    if not destinations:
        raise click.UsageError("Say where to: --mlflow URI, --tensorboard DIR, or both.")
    runs, written = export(source, destinations, watch, partial(show, stderr=True))
    trials = f"{plural(len(runs.trials), 'trial')} of {runs.parent.name}"
    for destination, count in zip(destinations, written, strict=True):
        where = destination.where
        show(f"Exported {trials} to {where}." if count else f"Nothing is new: {where} has the {trials}.")
    if (scale := runs.step_scale) > 1:
        show(f"The job has fractional steps, so each step counts as {scale:,} there.")
