"""`trialyard convert`."""

from pathlib import Path
from typing import BinaryIO

import click
import yaml

from trialyard.api.documents import MAX_FILE_BYTES, DocumentError, read_documents
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.client.manifest import checked
from trialyard.convert.base import Conversion, Refused
from trialyard.convert.katib import convert_experiment
from trialyard.convert.wandb import convert_sweep
from trialyard.convert.yaml_text import dump, load_sweep
from trialyard.results.text import one_line


@click.command("convert")
@click.argument("file", type=click.File("rb"))
@click.option("--image", help="For a W&B sweep: the image that runs its program.")
@click.option("--lossy", is_flag=True, help="Print the job even if it would not mean the same.")
def command(file: BinaryIO, image: str | None, lossy: bool) -> None:
    """Print the TuningJob for a Katib Experiment or a W&B sweep.

    What could not be carried over is named on standard error. If the meaning would change, nothing is
    printed and the exit code is 1.

    \b
      trialyard convert experiment.yaml > job.yaml
      trialyard convert sweep.yaml --image python:3.12 > job.yaml
    """
    try:
        conversions = _conversions(file, image)
        text = dump([each.manifest for each in conversions])
        converted = read_documents(text.encode())
    except DocumentError as error:
        raise Failure(f"{file.name}:{error.line}: {error.cause}") from error
    except (Refused, yaml.YAMLError) as error:
        raise Failure(one_line(f"{file.name}: {error}")) from error
    notes = dict.fromkeys(note for each in conversions for note in each.notes)
    for note in notes:
        show(
            one_line(f"{'Changed' if note.changes_meaning else 'Note'}: {note.where}: {note.text}"),
            stderr=True,
        )
    for document in converted:
        if isinstance(problems := checked(document), list):
            raise Failure(one_line(f"{file.name} converts to a job that cannot run: {problems[0]}"))
    if not lossy and any(note.changes_meaning for note in notes):
        raise Failure("the job would not mean the same; --lossy prints it anyway")
    click.echo(text, nl=False)


def _conversions(file: BinaryIO, image: str | None) -> list[Conversion]:
    data = file.read(MAX_FILE_BYTES + 1)
    documents = read_documents(data)
    for warning in (each for document in documents for each in document.warnings if each.loses_a_field):
        show(one_line(f"Warning: {file.name}:{warning.line}: {warning.message}"), stderr=True)
    bodies = [document.body for document in documents]
    if experiments := [body for body in bodies if body.get("kind") == "Experiment"]:
        if image:
            raise Failure("--image is for a W&B sweep; an Experiment names its own image")
        conversions = [convert_experiment(body) for body in experiments]
        for kind in (body.get("kind") for body in bodies if body not in experiments):
            conversions[0].note(str(kind), "is left out; apply it with kubectl")
        return conversions
    if len(bodies) != 1 or not {"method", "parameters"} & bodies[0].keys():
        needed = "`kind: Experiment`, or `method` and `parameters`"
        raise Failure(f"{file.name} holds neither a Katib Experiment nor one W&B sweep: it needs {needed}")
    if image is None:
        raise Failure("a W&B sweep names no image: give one with --image")
    return [convert_sweep(load_sweep(data), image, Path(file.name).stem)]
