"""A job as data frames, and as a notebook shows it."""

from html import escape
from typing import TYPE_CHECKING

from trialyard.client.run import headline
from trialyard.results import summary
from trialyard.results.history_table import HistoryTable
from trialyard.results.saved import Snapshot
from trialyard.results.text import number, scalar
from trialyard.results.trial_table import TrialTable

if TYPE_CHECKING:
    import pandas

_SHOWN_TRIALS = 5


def trials_frame(found: Snapshot) -> "pandas.DataFrame":
    import pandas

    table = TrialTable(found.job, found.trials, found.now)
    return pandas.DataFrame(table.rows, columns=table.columns).astype({"value": float})


def history_frame(found: Snapshot) -> "pandas.DataFrame":
    import pandas

    table = HistoryTable(found.trials)
    return pandas.DataFrame(table.rows, columns=table.columns).astype({"value": float})


def html_of(found: Snapshot) -> str:
    job = found.job

    def row(tag: str, *cells: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = [row("th", "trial", "phase", "step", job.metric, *job.parameter_names)]
    for trial in job.top_trials(found.trials, _SHOWN_TRIALS):
        status, params = trial.status, job.ordered(trial.params)
        values = (scalar(params.get(name, "-")) for name in job.parameter_names)
        rows.append(row("td", trial.name, status.phase, number(status.step), number(status.value), *values))
    table = f"<table>{''.join(rows)}</table>" if rows[1:] else ""
    remarks = (
        f"<p><b>{label}</b> {escape(text)}</p>"
        for label, text in summary.remarks(job, found.trials, found.now)
    )
    return f"<div><p><b>{escape(headline(job))}</b></p>{table}{''.join(remarks)}</div>"
