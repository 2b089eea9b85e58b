"""`trialyard rerun`."""

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, complete_names, output_option
from trialyard.cli.runner import ShownRun, run_in_cluster
from trialyard.client.cluster import in_cluster
from trialyard.client.rerun import prepare_rerun


@click.command("rerun")
@click.argument("trial", shell_complete=complete_names("TrialGroup"))
@click.option(
    "--max-steps", type=click.IntRange(min=1), metavar="N", help="Train on to this step, from its checkpoint."
)
@click.option("--name", metavar="NAME", help="The new job's name; by default TRIAL-rerun.")
@output_option()
@cluster_options
def command(trial: str, max_steps: int | None, name: str | None, output: str, target: Target) -> None:
    """Run one trial again as a job of its own, with its parameters, seed and code, and follow it."""
    submission, note = in_cluster(target, lambda cluster: prepare_rerun(cluster, trial, max_steps, name))
    show(note, stderr=output == "json")
    run = ShownRun(submission, as_json=output == "json")
    run_in_cluster(run, target)
    run.fail_if_any_did()
