"""`trialyard report`."""

from pathlib import Path

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, complete_names
from trialyard.cli.source import from_option, read, suggesting_from
from trialyard.client.reading import InCluster, InFolder
from trialyard.results.report.comparison import render_comparison
from trialyard.results.report.page import render
from trialyard.results.text import plural


@click.command("report")
@click.argument("names", metavar="[JOB]...", nargs=-1, shell_complete=complete_names("TuningJob"))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write it; by default JOB.html or JOB-compared.html, and - for standard output.",
)
@from_option("folders", multiple=True)
@cluster_options
def command(names: tuple[str, ...], out: Path | None, folders: tuple[Path, ...], target: Target) -> None:
    """Write a job's charts to one HTML file that needs no network. The job may still be running.

    Several jobs are set side by side: from the cluster, from folders, or both.
    """
    if not (names or folders):
        raise click.UsageError("Missing argument 'JOB', or --from DIR.")
    found = [read(InFolder(folder.expanduser())) for folder in dict.fromkeys(folders)]
    saved = {each.job.name for each in found}
    with suggesting_from(*names):
        found[:0] = [read(InCluster(target, name)) for name in dict.fromkeys(names) if name not in saved]
    jobs, now = [(each.job, each.trials) for each in found], max(each.now for each in found)
    page = render(*jobs[0], now) if len(jobs) == 1 else render_comparison(jobs, now)
    out = out or Path(f"{jobs[0][0].name}{'-compared' * (len(jobs) > 1)}.html")
    with click.open_file(out, "wb") as file:
        file.write(page.encode())
    if str(out) != "-":
        written = ", ".join(f"{plural(len(trials), 'trial')} of {job.name}" for job, trials in jobs)
        show(f"Wrote {out}: {written}.")
