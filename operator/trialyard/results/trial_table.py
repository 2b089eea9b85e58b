"""Trials as records and rows: filtered, sorted, and written as CSV."""

import csv
import io
import json
import operator
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from trialyard.api.base import Json, Scalar
from trialyard.api.fields import is_number
from trialyard.api.placeholders import format_value
from trialyard.api.status import Checkpoint, TrialPhase
from trialyard.api.suggestions import did_you_mean
from trialyard.model.ranking import result_of
from trialyard.results.job import Job, Trial

Row = dict[str, Scalar | None]

_FIXED = ("trial", "number", "phase", "reason", "step", "value", "attempt", "nodes", "seconds", "checkpoint")
_FIXED_NUMBERS = ("number", "step", "value", "attempt", "seconds")
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_TEST = re.compile(rf"\s*(.+?)\s*({'|'.join(_COMPARISONS)})\s*(.*)", re.DOTALL)
# What makes a spreadsheet run a cell as a formula.
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class BadQuery(ValueError):
    """A filter or a sort key that cannot be used; the message is for the user."""


def kept_checkpoint(job: Job, trial: Trial, *, as_ended: bool) -> Checkpoint | None:
    """An ended trial's status names its checkpoint for good, but storage.keep decides whether that stays."""
    status, storage = trial.status, job.spec.trial_template.storage
    if storage is None or storage.keep == "all" or not (as_ended or status.phase.ended):
        return status.peak.checkpoint if status.peak else status.checkpoint
    kept = (job.status.best, *(job.status.front or ())) if storage.keep == "best" else ()
    return next((each.checkpoint for each in kept if each and each.trial == trial.name), None)


def _record(job: Job, trial: Trial, now: float, *, as_ended: bool) -> Json:
    status, checkpoint = trial.status, kept_checkpoint(job, trial, as_ended=as_ended)
    # An ended trial's row is that of the report that stands for it.
    result = result_of(status) if status.phase.ended else None
    return {
        "trial": trial.name,
        "number": trial.number,
        "phase": status.phase.value,
        "reason": status.reason,
        "message": status.message and job.redactor.text(status.message),
        "step": result.step if result else status.step,
        "value": status.value,
        "attempt": status.attempt,
        "nodes": status.nodes,
        "seconds": round(trial.seconds_run(now), 3),
        "checkpoint": checkpoint.path if checkpoint else None,
        "confirms": trial.confirms,
        "breaks": job.breaches(trial),
        "params": job.ordered(trial.params),
        "metrics": status.metrics | ((result and result.metrics) or {}),
    }


class TrialTable:
    """One row a trial, the best first. A parameter's column is `params.NAME`, a metric's `metrics.NAME`."""

    def __init__(self, job: Job, trials: Collection[Trial], now: float, *, as_ended: bool = False) -> None:
        """`as_ended` lists only the checkpoints that would stay if the job ended now."""
        self._metric = job.metric
        self.records = {
            trial.name: _record(job, trial, now, as_ended=as_ended)
            for trial in sorted(job.with_deleted(trials), key=job.sort_key)
        }
        self.rows = [_flat(each) for each in self.records.values()]
        metrics = sorted({name for each in self.records.values() for name in each["metrics"]})
        self.parameter_columns = [f"params.{name}" for name in job.parameter_names]
        self.metric_columns = [f"metrics.{name}" for name in metrics]
        confirms = ["confirms"] if job.spec.confirm else []
        breaks = ["breaks"] if job.spec.objective.constraints else []
        self.columns = [*_FIXED, *confirms, *breaks, *self.parameter_columns, *self.metric_columns]
        self._numeric = {*_FIXED_NUMBERS, *self.metric_columns} | {
            f"params.{each.name}" for each in job.spec.parameters if all(map(is_number, each.values or ()))
        }

    def column(self, name: str) -> str:
        if name == self._metric:
            return "value"
        for full in (name, f"params.{name}", f"metrics.{name}", name.lower()):
            if full in self.columns:
                return full
        known = [self._metric, *map(short_name, self.columns)]
        close = get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"the columns are {', '.join(known[:40])}"
        raise BadQuery(f"there is no column {name!r}; {hint}")

    def keep(self, test: str) -> None:
        found = _TEST.fullmatch(test)
        if not found:
            raise BadQuery(f"cannot read {test!r}: write a column, one of = != < <= > >=, and a value")
        column, wanted = self.column(found[1]), found[3]
        # No row could pass these, and an empty list would look like an answer.
        if column in self._numeric and _as_number(wanted) is None:
            raise BadQuery(f"cannot read {test!r}: {found[1]} holds numbers, and {wanted!r} is not one")
        if column == "phase" and (wanted := wanted.capitalize()) not in tuple(TrialPhase):
            hint = did_you_mean(wanted, TrialPhase) or f"; the phases are {', '.join(TrialPhase)}"
            raise BadQuery(f"there is no phase {found[3]!r}{hint}")
        self.rows = [row for row in self.rows if _passes(row.get(column), found[2], wanted)]

    def sort(self, name: str, *, descending: bool) -> None:
        """Rows with nothing in that column come last either way."""
        column = self.column(name)
        filled = [row for row in self.rows if row.get(column) is not None]
        filled.sort(key=lambda row: (isinstance(row[column], str), row[column]), reverse=descending)
        self.rows = filled + [row for row in self.rows if row.get(column) is None]

    def chosen_records(self) -> list[Json]:
        return [self.records[str(row["trial"])] for row in self.rows]

    def csv(self) -> str:
        return as_csv(self.columns, self.rows)


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    # With \r in the terminator, the writer also quotes a cell that holds one.
    writer = csv.writer(text, lineterminator="\r\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def short_name(column: str) -> str:
    return re.sub(r"^(params|metrics)\.", "", column)


def _flat(nested: Json) -> Row:
    row: Row = {key: nested[key] for key in (*_FIXED, "confirms", "breaks")}
    row["nodes"] = " ".join(nested["nodes"]) or None
    for group in ("params", "metrics"):
        row |= {
            f"{group}.{name}": value if isinstance(value, Scalar) else format_value(value)
            for name, value in nested[group].items()
        }
    return row


def _passes(cell: Scalar | None, comparison: str, wanted: str) -> bool:
    compare, number = _COMPARISONS[comparison], _as_number(wanted)
    if cell is None:
        return comparison == "!="
    if not isinstance(cell, bool | str):
        return comparison == "!=" if number is None else compare(cell, number)
    if number is not None and comparison[0] in "<>":
        # As text, null would be above 4, and "10" below it.
        own = _as_number(format_value(cell))
        return own is not None and compare(own, number)
    return compare(
        _spelled_alike(format_value(cell)),
        _spelled_alike(wanted.lower() if isinstance(cell, bool) else wanted),
    )


def _spelled_alike(text: str) -> str:
    """A list or a map, however it is spaced and ordered."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text), sort_keys=True) if text.startswith(("[", "{")) else text
    return text


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _cell(value: Scalar | None) -> str:
    text = "" if value is None else format_value(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
