"""`trialyard trials`."""

import shutil
import sys
import time
from dataclasses import dataclass

import click
from rich.cells import cell_len

from trialyard.api.base import Scalar
from trialyard.api.reasons import SILENT
from trialyard.api.status import TrialPhase
from trialyard.cli.console import show, show_json
from trialyard.cli.errors import Failure
from trialyard.cli.options import Target, cluster_options, job_argument, output_option
from trialyard.client.cluster import read_job
from trialyard.results.job import Job
from trialyard.results.summary import deleted_note
from trialyard.results.text import duration, plural, scalar, visible
from trialyard.results.trial_table import BadQuery, TrialTable, short_name

_GAP = "  "
_LONGEST_CELL = 40


@click.command("trials")
@job_argument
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
@cluster_options
def command(
    name: str,
    phases: tuple[str, ...],
    tests: tuple[str, ...],
    sort: str | None,
    limit: int | None,
    output: str,
    target: Target,
) -> None:
    """List a job's trials, the best first."""
    job, trials = read_job(target, name, whole=False)
    listing = TrialTable(job, trials, time.time())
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
        text = listing.csv()
        click.echo(visible(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text.encode(), nl=False)
    elif listing.rows:
        _print_table(job, listing, wide=output == "wide")
    else:
        show(f"None of {plural(len(trials), 'trial')} matches." if trials else "No trials yet.", stderr=True)
    if note := deleted_note(job, trials):
        show(note, stderr=True)


@dataclass(frozen=True)
class _Column:
    cells: list[str]
    width: int


def _print_table(job: Job, listing: TrialTable, *, wide: bool) -> None:
    """Aligned here: a rich table of 10,000 rows takes many seconds."""
    titles = {"trial": "TRIAL", "phase": "PHASE", "step": "STEP", "value": job.metric}
    titles |= {column: short_name(column) for column in listing.parameter_columns}
    if wide:
        titles |= {column: short_name(column) for column in listing.metric_columns}
        titles |= {"seconds": "TIME", "attempt": "ATTEMPT", "nodes": "NODES", "reason": "REASON"}
    rows = [row | {"phase": "Running (silent)"} if row["reason"] == SILENT else row for row in listing.rows]
    columns = [_column(title, key, [row.get(key) for row in rows], wide) for key, title in titles.items()]

    if sys.stdout.isatty() and not wide:
        room = shutil.get_terminal_size().columns + len(_GAP)
        while len(columns) > 4 and sum(column.width + len(_GAP) for column in columns) > room:
            columns.pop()
    lines = (_GAP.join(cells).rstrip() for cells in zip(*(column.cells for column in columns), strict=True))
    click.echo("\n".join(lines))
    if hidden := len(titles) - len(columns):
        show(f"No room for {plural(hidden, 'more parameter')}; -o wide shows all.", stderr=True)


def _column(title: str, key: str, values: list[Scalar | None], wide: bool) -> _Column:
    if key == "seconds":
        texts = [duration(float(value or 0)) for value in values]
    else:
        texts = [scalar(value, digits=5 if key == "value" else 4) for value in values]
    if key != "trial" and not wide:
        texts = [text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..." for text in texts]
    texts.insert(0, scalar(title))
    width = max(map(cell_len, texts))
    is_text = any(isinstance(value, str | bool) for value in values)
    padded = [(text, " " * (width - cell_len(text))) for text in texts]
    return _Column([text + pad if is_text else pad + text for text, pad in padded], width)
