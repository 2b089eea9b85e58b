"""JOB or `--from DIR`, for the commands that read a job."""

import functools
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from trialyard.cli.console import show
from trialyard.cli.options import Handler, Target, cluster_options, complete_names
from trialyard.client.errors import TrialyardError
from trialyard.client.reading import InCluster, InFolder, Source
from trialyard.results.saved import Snapshot


def from_option(name: str, *, multiple: bool = False) -> Handler:
    text = "Read a results folder, with no cluster" + ("; may be repeated." if multiple else ".")
    return click.option(
        "--from", name, type=click.Path(path_type=Path), multiple=multiple, metavar="DIR", help=text
    )


@contextmanager
def suggesting_from(*names: str) -> Iterator[None]:
    """Adds to an error where a results folder was given as a job."""
    try:
        yield
    except TrialyardError as error:
        if folder := next(
            (name for name in names if os.path.isfile(os.path.join(name, "status.json"))), None
        ):
            raise TrialyardError(
                f"{error}. To read the folder, write --from {shlex.quote(folder)}"
            ) from error
        raise


def source_options(handler: Handler) -> Handler:
    """They reach the command as `source`."""

    @functools.wraps(handler)
    def with_source(name: str | None, folder: Path | None, target: Target, **rest: Any) -> Any:
        if folder:
            return handler(source=InFolder(folder.expanduser(), name), **rest)
        if name is None:
            raise click.UsageError("Missing argument 'JOB', or --from DIR.")
        with suggesting_from(name):
            return handler(source=InCluster(target, name), **rest)

    argument = click.argument(
        "name", metavar="[JOB]", required=False, shell_complete=complete_names("TuningJob")
    )
    decorated: Handler = argument(from_option("folder")(cluster_options(with_source)))
    return decorated


def read(source: Source, *, whole: bool = True) -> Snapshot:
    found = source.read(whole=whole)
    for note in found.notes:
        show(note, stderr=True)
    return found
