"""`trialyard trials`."""

import shutil
import sys

import click

from trialyard.api.reasons import SILENT
from trialyard.api.status import TrialPhase
from trialyard.cli.console import show, show_json
from trialyard.cli.errors import Failure
from trialyard.cli.options import output_option
from trialyard.cli.plain_table import GAP, column, print_columns, print_csv
from trialyard.cli.source import read, source_options
from trialyard.client.reading import InCluster, Source
from trialyard.results.job import Job
from trialyard.results.summary import deleted_note, undrawn_note
from trialyard.results.text import plural
from trialyard.results.trial_table import BadQuery, TrialTable, short_name


@click.command("trials")
@click.option(
    "--phase",
    "phases",
    multiple=True,
    type=click.Choice([phase.value for phase in TrialPhase], case_sensitive=False),
    metavar="PHASE",
    help="Only trials in this phase; may be repeated.",
)
@click.option(
    "--where",
    "tests",
    multiple=True,
    metavar="TEST",
    help="Such as 'lr<0.01' or optimizer=sgd; all must hold.",
)
@click.option("--sort", metavar="COLUMN", help="A column, parameter or metric; -COLUMN sorts downwards.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N.")
@output_option("wide", "csv")
@source_options
def command(
    phases: tuple[str, ...],
    tests: tuple[str, ...],
    sort: str | None,
    limit: int | None,
    output: str,
    source: Source,
) -> None:
    """List a job's trials, the best first."""
    found = read(source, whole=False)
    job, trials = found.job, found.trials
    listing = TrialTable(job, trials, found.now)
    try:
        for test in tests:
            listing.keep(test)
        if sort:
            listing.sort(sort.removeprefix("-"), descending=sort.startswith("-"))
    except BadQuery as error:
        raise Failure(str(error)) from error
    listing.rows = [row for row in listing.rows if not phases or row["phase"] in phases][:limit]

    if output == "json":
        show_json(listing.chosen_records())
    elif output == "csv":
        print_csv(listing.csv())
    elif listing.rows:
        _print_table(job, listing, wide=output == "wide")
    else:
        show(f"None of {plural(len(trials), 'trial')} matches." if trials else "No trials yet.", stderr=True)
    if note := deleted_note(job, trials):
        show(note, stderr=True)
    why = source.command("why" if isinstance(source, InCluster) else "status")
    if (not phases or TrialPhase.PENDING in phases) and (note := undrawn_note(job, trials, why)):
        show(note, stderr=True)


def _print_table(job: Job, listing: TrialTable, *, wide: bool) -> None:
    titles = {"trial": "TRIAL", "phase": "PHASE", "step": "STEP", "value": job.metric}
    titles |= {"breaks": "BREAKS"} if any(row["breaks"] for row in listing.rows) else {}
    always = len(titles)
    titles |= {key: short_name(key) for key in listing.parameter_columns}
    if wide:
        titles |= {key: short_name(key) for key in listing.metric_columns}
        titles |= {"seconds": "TIME", "attempt": "ATTEMPT", "nodes": "NODES", "reason": "REASON"}
        titles |= {"confirms": "CONFIRMS"} if job.spec.confirm else {}
    rows = [row | {"phase": "Running (silent)"} if row["reason"] == SILENT else row for row in listing.rows]
    columns = [column(title, key, [row.get(key) for row in rows], wide) for key, title in titles.items()]

    if sys.stdout.isatty() and not wide:
        room = shutil.get_terminal_size().columns + len(GAP)
        while len(columns) > always and sum(each.width + len(GAP) for each in columns) > room:
            columns.pop()
    print_columns(columns)
    if hidden := len(titles) - len(columns):
        show(f"No room for {plural(hidden, 'more parameter')}; -o wide shows all.", stderr=True)
