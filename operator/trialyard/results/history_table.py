"""The trials' curves as one table: a row for each trial and stored step."""

from collections.abc import Collection

from trialyard.api.base import Json
from trialyard.results.job import Trial
from trialyard.results.text import plural
from trialyard.results.trial_table import Row, as_csv


class HistoryTable:
    """`value` is the objective, and is empty where that was not finite."""

    def __init__(self, trials: Collection[Trial]) -> None:
        self.records: list[Json] = [
            {
                "trial": trial.name,
                "number": trial.number,
                "step": point.step,
                "value": point.value,
                "metrics": point.metrics or {},
                "thinned": bool(trial.status.thinned),
            }
            for trial in trials
            for point in trial.status.history
        ]
        metrics = sorted({name for each in self.records for name in each["metrics"]})
        self.metric_columns = [f"metrics.{name}" for name in metrics]
        self.columns = ["trial", "number", "step", "value", *self.metric_columns, "thinned"]
        self._thinned = [trial.name for trial in trials if trial.status.thinned]

    @property
    def rows(self) -> list[Row]:
        return [
            {key: value for key, value in each.items() if key != "metrics"}
            | {f"metrics.{name}": value for name, value in each["metrics"].items()}
            for each in self.records
        ]

    @property
    def note(self) -> str | None:
        if not self._thinned:
            return None
        more = f" and {plural(len(self._thinned) - 1, 'more trial')}" if self._thinned[1:] else ""
        return f"The curves of {self._thinned[0]}{more} were thinned, so not every reported step has a row."

    def csv(self) -> str:
        return as_csv(self.columns, self.rows)
