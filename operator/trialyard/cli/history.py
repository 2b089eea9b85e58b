"""`trialyard history`."""

import click

from trialyard.cli.console import show, show_json
from trialyard.cli.options import output_option
from trialyard.cli.plain_table import column, print_columns, print_csv
from trialyard.cli.source import read, source_options
from trialyard.client.reading import Source
from trialyard.results.history_table import HistoryTable
from trialyard.results.summary import deleted_note
from trialyard.results.trial_table import short_name


@click.command("history")
@output_option("csv")
@source_options
def command(output: str, source: Source) -> None:
    """Print the trials' curves: a row for each trial and stored step.

    Beside the objective, a trial keeps up to four other metrics.
    """
    found = read(source)
    history = HistoryTable(found.trials)
    if output == "json":
        show_json(history.records)
    elif output == "csv":
        print_csv(history.csv())
    elif rows := history.rows:
        titles = {"trial": "TRIAL", "step": "STEP", "value": found.job.metric}
        titles |= {key: short_name(key) for key in history.metric_columns}
        print_columns(
            [column(title, key, [row.get(key) for row in rows], wide=True) for key, title in titles.items()]
        )
    else:
        show("No trial has reported yet.", stderr=True)
    for note in filter(None, (history.note, deleted_note(found.job, found.trials))):
        show(note, stderr=True)
