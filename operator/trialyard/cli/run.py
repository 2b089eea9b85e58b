"""`trialyard run`."""

from pathlib import Path
from typing import BinaryIO

import click
from click.core import ParameterSource

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, output_option, set_option
from trialyard.cli.runner import ShownRun, run_in_cluster
from trialyard.cli.validation.file import read_manifests
from trialyard.client.code_archive import in_words
from trialyard.client.submit import Submission
from trialyard.results.text import one_line

_SANDBOX_ONLY = ("results", "nodes", "cpus", "gpus")


@click.command("run")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--code",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Ship this folder, less what git ignores, as the trials' working directory.",
)
@click.option("--name", metavar="NAME", help="Run the job under this name.")
@click.option("--new", is_flag=True, help="If the name is in use, take the next free of NAME-2, NAME-3...")
@set_option
@click.option(
    "--sandbox", is_flag=True, help="Run on a local cluster that is started for it and then removed."
)
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="trialyard-results",
    show_default=True,
    help="With --sandbox: where each run's results get a folder.",
)
@click.option("--nodes", type=click.IntRange(min=1), metavar="N", help="With --sandbox: how many nodes.")
@click.option("--cpus", type=float, metavar="N", help="With --sandbox: the CPUs of each node.")
@click.option(
    "--gpus", type=int, default=0, metavar="N", help="With --sandbox: the GPUs that each node claims to have."
)
@output_option()
@cluster_options
@click.pass_context
def command(
    ctx: click.Context,
    file: BinaryIO,
    code: Path | None,
    name: str | None,
    new: bool,
    settings: tuple[str, ...],
    sandbox: bool,
    results: Path,
    nodes: int | None,
    cpus: float | None,
    gpus: int,
    output: str,
    target: Target,
) -> None:
    """Apply FILE, follow its job to the end and print the best trial.

    FILE may hold several documents, such as a claim beside the job, or a TrialGroup on its own.
    The exit code is 0 only if the job succeeded. With -o json, standard output holds only its final status.
    """
    for option in _SANDBOX_ONLY:
        if not sandbox and ctx.get_parameter_source(option) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{option} needs --sandbox.")
    if sandbox and (target.context or target.kubeconfig):
        raise click.UsageError(
            "--sandbox starts a cluster of its own, so it takes no --context or --kubeconfig."
        )
    submission = Submission.prepare(
        read_manifests(file), code=code, name=name, new=new, set=settings, source=file.name
    )
    if archive := submission.archive:
        for warning in archive.warnings:
            show(one_line(f"Warning: {warning}"), stderr=True)
        files = f"{len(archive.sizes):,} file{'s' * (len(archive.sizes) != 1)}"
        show(
            f"Code {archive.hash[:12]}: {files}, {in_words(sum(archive.sizes.values()))}",
            stderr=output == "json",
        )
    run = ShownRun(submission, as_json=output == "json")
    if sandbox:
        from trialyard.client.sandbox_run import run_in_sandbox

        run_in_sandbox(run, target.namespace, results, nodes, cpus, gpus)
    else:
        run_in_cluster(run, target)
    run.fail_if_any_did()
