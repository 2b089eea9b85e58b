"""`trialyard best`."""

from pathlib import Path

import click
from rich.text import Text

from trialyard.api.placeholders import format_value
from trialyard.cli.console import show, show_json
from trialyard.cli.errors import Failure
from trialyard.cli.options import output_option
from trialyard.cli.parameter_table import ParameterTable
from trialyard.cli.source import read, source_options
from trialyard.cli.status_screen import front_table, labelled
from trialyard.client.reading import InCluster, InFolder, Source
from trialyard.results.analysis.lineage import Schedule
from trialyard.results.best import BestTrial, best_json, best_trial_of
from trialyard.results.job import Job
from trialyard.results.saved import local_checkpoint
from trialyard.results.summary import caveats
from trialyard.results.text import number, scalar, visible
from trialyard.results.winner import confirmed_text


@click.command("best")
@output_option()
@source_options
def command(output: str, source: Source) -> None:
    """Show the best trial: its parameters, its checkpoint and the command that repeats it.

    Under PBT, also the schedule of parameters that its weights were trained with.
    """
    found = read(source)
    # A folder holds no values of `env`.
    job, env_values = found.job, output == "text" and isinstance(source, InCluster)
    winner = best_trial_of(job, found.trials, env_values=env_values)
    if winner is None:
        raise Failure(f"no trial of {job.name!r} has a value that counts; see `{source.command('status')}`")
    if output == "json":
        show_json(best_json(job, winner))
    else:
        show_best(job, winner, source.path if isinstance(source, InFolder) else None)


def show_best(job: Job, winner: BestTrial, folder: Path | None = None) -> None:
    """`folder` is the results folder that the job was read from."""
    best = winner.best
    title = "Best trial" if job.ended else "Best so far"
    found = f"{scalar(job.metric)} = {number(best.value, 6)}"
    show(
        Text.assemble(
            f"{title}: ", (best.trial, "bold"), ", ", (found, "bold"), f" at step {number(best.step)}"
        )
    )
    if best.confirmed:
        show(f"Confirmed: {scalar(job.metric)} = {confirmed_text(best.confirmed)}")
    show(labelled(*((f"  {name}", scalar(format_value(value))) for name, value in winner.params.items())))
    # Paths and commands are left for the terminal to wrap, so that they can be copied.
    if best.checkpoint:
        copy = folder and local_checkpoint(folder, job, best.checkpoint.path)
        where = f", on claim {winner.claim}" if winner.claim and not copy else ""
        _heading(f"Its checkpoint of step {number(best.checkpoint.step)}{where}:")
        click.echo(f"  {visible(str(copy or best.checkpoint.path))}")
    if winner.schedule:
        _show_schedule(job, winner.schedule)
    for program in winner.programs:
        _heading(f"{program.remark}:")
        click.echo(f"  {visible(program.line)}")
    if job.status.front:
        _show_front(job, folder)
    if remarks := [*caveats(job), *(("Next", each) for each in winner.advice)]:
        show()
        show(labelled(*remarks))


def _heading(text: str) -> None:
    show()
    show(text)


def _show_front(job: Job, folder: Path | None) -> None:
    show()
    for part in front_table(job):
        show(part)
    if saved := [each.checkpoint.path for each in job.status.front or () if each.checkpoint]:
        _heading("Their checkpoints:")
        for path in saved:
            copy = folder and local_checkpoint(folder, job, path)
            click.echo(f"  {visible(str(copy or path))}")


def _show_schedule(job: Job, schedule: Schedule) -> None:
    _heading("Its weights were trained on this schedule:")
    mutable = [parameter.name for parameter in job.spec.parameters if parameter.mutable]
    rows = ParameterTable(("  STEPS", "TRAINED BY"), (), mutable)
    for segment in schedule.segments:
        rows.add(
            (f"  {number(segment.start)} to {number(segment.end)}", segment.trial),
            job.ordered(segment.params),
        )
    show(rows)
    if not schedule.complete:
        show("  The earliest steps are no longer on record.")
