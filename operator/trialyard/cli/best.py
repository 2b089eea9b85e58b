"""`trialyard best`."""

import click
from rich.text import Text

from trialyard.api.base import Json
from trialyard.api.placeholders import format_value
from trialyard.cli.analysis.job import Job, Trial
from trialyard.cli.analysis.lineage import Schedule
from trialyard.cli.analysis.winner import Winner, winner_of
from trialyard.cli.cluster import Cluster, in_cluster
from trialyard.cli.console import show, show_json
from trialyard.cli.errors import Failure
from trialyard.cli.jobs import job_from, read_trials
from trialyard.cli.options import Target, cluster_options, job_argument, output_option
from trialyard.cli.overview import labelled
from trialyard.cli.parameter_table import ParameterTable
from trialyard.cli.text import number, scalar, visible
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB


@click.command("best")
@job_argument
@output_option()
@cluster_options
def command(name: str, output: str, target: Target) -> None:
    """Show the best trial: its parameters, its checkpoint and the command that repeats it.

    Under PBT, also the schedule of parameters that its weights were trained with.
    """

    async def read(cluster: Cluster) -> tuple[Job, Winner | None]:
        job = job_from(await cluster.get(TUNING_JOB, name))
        return job, await read_winner(cluster, job)

    job, winner = in_cluster(target, read)
    if winner is None:
        raise Failure(f"no trial of {name!r} has a value that counts; see `{target.command('status', name)}`")
    if output == "json":
        show_json(winner_json(job, winner))
    else:
        show_winner(job, winner)


async def read_winner(cluster: Cluster, job: Job) -> Winner | None:
    if job.spec.scheduler.pbt:
        return winner_of(job, await read_trials(cluster, job))
    stored = await cluster.find(TRIAL_GROUP, job.status.best.trial) if job.status.best else None
    return winner_of(job, [Trial.read(stored)] if stored else [])


def winner_json(job: Job, winner: Winner) -> Json:
    answer = winner.best.to_json() | {"metric": job.metric, "params": winner.params, "claim": winner.claim}
    answer["programs"] = [
        {
            "bundle": each.bundle,
            "image": each.image,
            "env": each.env,
            "command": each.words,
            "line": each.line,
        }
        for each in winner.programs
    ]
    if schedule := winner.schedule:
        answer["scheduleComplete"] = schedule.complete
        answer["schedule"] = [
            {
                "afterStep": each.start,
                "untilStep": each.end,
                "trial": each.trial,
                "params": job.ordered(each.params),
            }
            for each in schedule.stretches
        ]
    return answer


def show_winner(job: Job, winner: Winner) -> None:
    best = winner.best
    title = "Best trial" if job.ended else "Best so far"
    found = f"{scalar(job.metric)} = {number(best.value, 6)}"
    show(
        Text.assemble(
            f"{title}: ", (best.trial, "bold"), ", ", (found, "bold"), f" at step {number(best.step)}"
        )
    )
    show(labelled(*((f"  {name}", scalar(format_value(value))) for name, value in winner.params.items())))
    # Paths and commands are left for the terminal to wrap, so that they can be copied.
    if best.checkpoint:
        _heading(f"Its checkpoint of step {number(best.checkpoint.step)}, on claim {winner.claim}:")
        click.echo(f"  {visible(best.checkpoint.path)}")
    if winner.schedule:
        _show_schedule(job, winner.schedule)
    for program in winner.programs:
        _heading(f"{program.remark}:")
        click.echo(f"  {visible(program.line)}")


def _heading(text: str) -> None:
    show()
    show(text)


def _show_schedule(job: Job, schedule: Schedule) -> None:
    _heading("Its weights were trained on this schedule:")
    mutable = [parameter.name for parameter in job.spec.parameters if parameter.mutable]
    rows = ParameterTable(("  STEPS", "TRAINED BY"), (), mutable)
    for stretch in schedule.stretches:
        rows.add((f"  {number(stretch.start)} to {number(stretch.end)}", stretch.trial), stretch.params)
    show(rows)
    if not schedule.complete:
        show("  The earliest steps are no longer on record.")
