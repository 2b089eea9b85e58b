"""`trialyard report`."""

import time
from pathlib import Path

import click

from trialyard.cli.console import show
from trialyard.cli.options import Target, cluster_options, job_argument
from trialyard.client.cluster import read_job
from trialyard.results.report.page import render
from trialyard.results.text import plural


@click.command("report")
@job_argument
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write it; by default JOB.html, and - for standard output.",
)
@cluster_options
def command(name: str, out: Path | None, target: Target) -> None:
    """Write a job's charts to one HTML file that needs no network. The job may still be running."""
    job, trials = read_job(target, name)
    page = render(job, trials, time.time())
    out = out or Path(f"{job.name}.html")
    with click.open_file(out, "wb") as file:
        file.write(page.encode())
    if str(out) != "-":
        show(f"Wrote {out}: {plural(len(trials), 'trial')} of {job.name}.")
