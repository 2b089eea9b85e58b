"""`trialyard report`."""

import time
from pathlib import Path

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, complete_names
from trialyard.client.cluster import read_job
from trialyard.results.report.comparison import render_comparison
from trialyard.results.report.page import render
from trialyard.results.text import plural


@click.command("report")
@click.argument(
    "names", metavar="JOB...", nargs=-1, required=True, shell_complete=complete_names("TuningJob")
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write it; by default JOB.html or JOB-compared.html, and - for standard output.",
)
@cluster_options
def command(names: tuple[str, ...], out: Path | None, target: Target) -> None:
    """Write a job's charts to one HTML file that needs no network. The job may still be running.

    Several jobs are set side by side.
    """
    jobs = [read_job(target, name) for name in dict.fromkeys(names)]
    page = render(*jobs[0], time.time()) if len(jobs) == 1 else render_comparison(jobs, time.time())
    out = out or Path(f"{jobs[0][0].name}{'-compared' * (len(jobs) > 1)}.html")
    with click.open_file(out, "wb") as file:
        file.write(page.encode())
    if str(out) != "-":
        written = ", ".join(f"{plural(len(trials), 'trial')} of {job.name}" for job, trials in jobs)
        show(f"Wrote {out}: {written}.")
