"""A job's page: the trials that pass the user's filters, as rows and as the report's charts."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from pydantic import Field

from trialyard.api.base import Json, Model
from trialyard.api.status import TrialPhase
from trialyard.results.analysis.failures import failure_groups
from trialyard.results.analysis.ranges import range_advice
from trialyard.results.analysis.samples import failed_trials, samples
from trialyard.results.job import Job, Trial
from trialyard.results.report.objective_charts import learning_curves
from trialyard.results.report.parameter_charts import MOST_AXES, Lines, plain_lines, value_range
from trialyard.results.report.style import shortened
from trialyard.results.text import duration, number, plural, scalar
from trialyard.results.trial_table import TrialTable

PAGE_ROWS = 50
MOST_DRAWN = 500
_MOST_METRICS = 4
_CHART_HEIGHT = 340

Span = tuple[float, float]


class Query(Model):
    where: list[str] = Field(default_factory=list)
    phases: list[TrialPhase] = Field(default_factory=list)
    # By an axis's column, the part of it that lines must cross.
    spans: dict[str, Span] = Field(default_factory=dict)
    # The steps and the values that curves must pass through.
    box: tuple[Span, Span] | None = None
    sort: str | None = None
    descending: bool = False
    page: int = Field(default=0, ge=0)


class JobView:
    """What no filter changes is worked out once, for one state of the job."""

    def __init__(self, job: Job, trials: Collection[Trial], now: float) -> None:
        self._job = job
        self._trials = {trial.name: trial for trial in job.with_deleted(trials)}
        self._table = TrialTable(job, trials, now)
        every = list(self._trials.values())
        found, parameters = samples(job, every), job.spec.parameters[:MOST_AXES]
        self._lines = Lines.of(job, parameters, found, failed_trials(job, every), value_range(job, found))
        self._axes = [*(f"params.{each.name}" for each in parameters), "value"]
        self._advice = range_advice(job, every) + [
            f"{plural(len(group.trials), 'trial')} failed with {group.reason}. {group.in_common}"
            for group in failure_groups(job, every)
            if group.in_common
        ]

    def answer(self, query: Query) -> Json:
        """Raises BadQuery."""
        table = copy.copy(self._table)
        for test in query.where:
            table.keep(test)
        if query.sort:
            table.sort(query.sort, descending=query.descending)
        chosen = [self._trials[str(row["trial"])] for row in table.rows]
        if query.spans:
            crossing = self._crossing(query.spans)
            chosen = [trial for trial in chosen if trial.name in crossing]
        if query.box:
            chosen = [trial for trial in chosen if _passes_through(trial, *query.box)]
        phases = Counter(trial.status.phase for trial in chosen)
        if query.phases:
            chosen = [trial for trial in chosen if trial.status.phase in query.phases]
        page = min(query.page, max(0, len(chosen) - 1) // PAGE_ROWS)
        rows = chosen[page * PAGE_ROWS :][:PAGE_ROWS]
        drawn = self._drawn(chosen, rows)
        lines = self._lines.only({trial.name for trial in drawn})
        curves = learning_curves(self._job, drawn)
        return {
            "advice": self._advice,
            "total": len(self._trials),
            "chosen": len(chosen),
            "drawn": len(drawn),
            "phases": [
                [phase, phases[phase]] for phase in TrialPhase if phases[phase] or phase in query.phases
            ],
            "page": page,
            "pageRows": PAGE_ROWS,
            "columns": self._columns(),
            "rows": [self._row(trial, lines) for trial in rows],
            "curves": curves and curves | {"layout": curves["layout"] | {"height": _CHART_HEIGHT}},
            "parallel": plain_lines(lines, _CHART_HEIGHT) if self._lines.trials else None,
            "axes": [[column, axis.label] for column, axis in zip(self._axes, lines.axes, strict=True)],
        }

    def _crossing(self, spans: dict[str, Span]) -> set[str]:
        rows: Sequence[int] = range(len(self._lines.trials))
        for column, axis in zip(self._axes, self._lines.axes, strict=True):
            if span := spans.get(column):
                rows = [row for row in rows if span[0] <= axis.positions[row] <= span[1]]
        return {self._lines.trials[row] for row in rows}

    def _drawn(self, chosen: Sequence[Trial], rows: Sequence[Trial]) -> list[Trial]:
        """Of many: the table's page, the best, some that run, and an even sample of all."""
        if len(chosen) <= MOST_DRAWN:
            return list(chosen)
        best = self._job.status.best
        winner = [trial for trial in chosen if best and trial.name == best.trial]
        running = [trial for trial in chosen if trial.status.phase == TrialPhase.RUNNING][: 2 * PAGE_ROWS]
        first = [*rows, *winner, *running]
        sample = chosen[:: math.ceil(len(chosen) / (MOST_DRAWN - len(first)))]
        return list({trial.name: trial for trial in (*first, *sample)}.values())

    def _columns(self) -> list[tuple[str, str]]:
        named = [*self._table.parameter_columns, *self._table.metric_columns[:_MOST_METRICS]]
        return [
            ("number", "Trial"),
            ("phase", "Phase"),
            ("reason", "Reason"),
            ("step", "Step"),
            ("value", scalar(self._job.metric)),
            *([("breaks", "Breaks")] if self._job.spec.objective.constraints else []),
            *((column, scalar(column.partition(".")[2])) for column in named),
            ("seconds", "Time"),
        ]

    def _row(self, trial: Trial, lines: Lines) -> Json:
        record, job = self._table.records[trial.name], self._job
        metrics = [column.partition(".")[2] for column in self._table.metric_columns[:_MOST_METRICS]]
        own = [row for row, name in enumerate(lines.trials) if name == trial.name][:1]
        return {
            "name": trial.name,
            "phase": trial.status.phase,
            "best": job.status.best is not None and job.status.best.trial == trial.name,
            "cells": [
                scalar(record["reason"] or "-"),
                number(record["step"]),
                number(record["value"]),
                *([scalar(record["breaks"] or "-")] if job.spec.objective.constraints else []),
                *(shortened(record["params"].get(name, "-"), 40) for name in job.parameter_names),
                *(number(record["metrics"].get(name)) for name in metrics),
                duration(record["seconds"]),
            ],
            "curve": [(point.step, point.value) for point in trial.status.history],
            "line": [(x, axis.positions[row]) for row in own for x, axis in enumerate(lines.axes)],
        }


def _passes_through(trial: Trial, steps: Span, values: Span) -> bool:
    points = [(point.step, point.value) for point in trial.status.history if point.value is not None]
    for (x0, y0), (x1, y1) in pairwise(points[:1] + points):
        start, end = max(x0, steps[0]), min(x1, steps[1])
        if start <= end:
            ends = [y0 + (y1 - y0) * (x - x0) / (x1 - x0) if x1 > x0 else y1 for x in (start, end)]
            if min(ends) <= values[1] and max(ends) >= values[0]:
                return True
    return False
