"""A program's log lines, turned into reports with steps."""

import re
from dataclasses import replace
from itertools import pairwise

from trialyard.api.objective import Objective
from trialyard.api.status import Step
from trialyard.api.suggestions import did_you_mean
from trialyard.reporting.further import FurtherMetrics
from trialyard.reporting.line_kinds import TRAINING
from trialyard.reporting.lines import file_lines
from trialyard.reporting.matchers import Match, NameMatcher
from trialyard.reporting.names import NamesSeen, whole_name
from trialyard.reporting.nearest_line import NearestLine
from trialyard.reporting.numbering import Numbering, in_block
from trialyard.reporting.numbers import UnclearNumber
from trialyard.reporting.parser_state import ParserState
from trialyard.reporting.patterns import PatternError, PatternMatcher
from trialyard.reporting.series import CHOOSE, LogReport, Series, same, shortened
from trialyard.reporting.steps import StepFinder
from trialyard.reporting.tables import SplitColumns, Table, row_match
from trialyard.sidecar.rows import PROBLEM, ROW

__all__ = ["LogReport", "PatternError", "ReportParser"]


class ReportParser:
    """Reads one attempt's lines in order.

    To go on after a report's line, pass that report's step, and `numbered` and `state` as they were then.
    """

    def __init__(
        self, objective: Objective, step: Step | None = None, numbered: bool = False, state: str | None = None
    ) -> None:
        self.warnings: dict[str, str] = {}
        """Each way in which the reading is unsure: a reason, and a message about its first case."""
        self._metric = objective.metric
        self._state = ParserState.load(state)
        self._steps = StepFinder(objective.step_metric)
        self._pattern = PatternMatcher(objective.pattern) if objective.pattern else None
        self._step_metric = objective.step_metric
        self._whole_name = re.compile(whole_name(objective.metric) + r"(?!\w)")
        self._by_name = NameMatcher(objective.metric, self._steps)
        self._split_columns = SplitColumns(objective.metric)
        self._numbering = Numbering(
            self._steps,
            self._state,
            step,
            numbered,
            self._warn,
            step_metric=objective.step_metric,
            only_counts=bool(objective.pattern and not objective.step_metric),
        )
        self._step_columns = self._steps.names if objective.step_metric else (*self._steps.names, "#")
        columns = self._state.columns or []
        self._table = Table(columns, self._metric, self._step_columns) if self._metric in columns else None
        self._awaiting_step: tuple[Match, str] | None = None
        self._series = Series(objective, self._state, self._numbering, self._warn)
        self._names, self._nearest = NamesSeen(), NearestLine(objective.metric)
        self._has_source = objective.source is not None
        names = objective.further_metrics
        self.further = FurtherMetrics(names, self._steps, self._state) if names else None

    @property
    def numbered(self) -> bool:
        return self._numbering.numbered

    @property
    def state(self) -> str:
        return self._state.dump()

    @property
    def seen(self) -> list[str]:
        """Some of the metrics printed up to the first report: what to show if none comes."""
        names, unreadable = self._names.recent(), self.warnings.get("Unreadable")
        return [*names, f"{self._metric} ({unreadable})"] if unreadable else names

    def why_none(self) -> str:
        """What the log holds instead of a report, and what to do about it."""
        if self._state.kind:
            return ""
        if problem := self.warnings.get("Source"):
            return problem
        seen, verb = self.seen, "wrote" if self._has_source else "printed"
        hint = "" if self._pattern else did_you_mean(self._metric, seen)
        found = f"it {verb} {', '.join(seen)}{hint}" if seen else f"it {verb} no metrics"
        example = None if self._has_source else f"A line such as {self._metric}=0.9 would be read"
        advice = self._nearest.advice() or example
        return f"{found}{'' if hint else '.'} {advice}" if advice else found

    def parse(self, text: str) -> LogReport | None:
        if self._has_source and text.startswith(PROBLEM):
            self._warn("Source", text.removeprefix(PROBLEM))
            return None
        report = self._parse(text)
        if self.further and report:
            return replace(report, metrics=self.further.of_report(text, report.metrics))
        if self.further:
            follows_report = self._state.kind and not self._awaiting_step
            self.further.note(text, self._numbering.step if follows_report else None)
        return report

    def _parse(self, text: str) -> LogReport | None:
        if self._series.last_line is None:
            self._names.add(text)
            if not text.startswith(ROW):
                self._nearest.add(text)
        if self._has_source and text.startswith(ROW):
            row = row_match(text, self._metric, self._steps.names)
            return self._series.add(row, text) if row else None
        if self._awaiting_step:
            return self._await_step(*self._awaiting_step, text)
        named = self._metric in text and self._whole_name.search(text)
        match = self._match(text) if named or self._pattern or self._table else None
        if match is None:
            self._numbering.pass_over(text)
        elif match.step is None and self._numbering.may_follow(text):
            self._awaiting_step = match, text
        else:
            return self._series.add(match, text)
        return None

    def finish(self) -> LogReport | None:
        """To call at the log's end. It may add warnings, and gives a report that still awaited its step."""
        held, self._awaiting_step = self._awaiting_step, None
        report = self._series.add(*held) if held else None
        if self.further:
            report = report and replace(report, metrics=self.further.of_report("", report.metrics))
            self.further.finish()
        self._numbering.finish()
        self._series.finish()
        return report

    def read(self, data: bytes) -> list[LogReport]:
        """The reports in a saved log, less those that a later line makes needless."""
        if b"\n" not in data and b"\r" in data.strip():
            advice = "end them in LF or CRLF"
            self._warn("Unreadable", f"the log's lines end in CR alone, which redraws one line; {advice}")
        reports: list[LogReport] = []
        for report in filter(None, [*map(self.parse, file_lines(data)), self.finish()]):
            while reports and _replaces(report, reports[-1]):
                reports.pop()
            reports.append(report)
        # In a running trial only the operator knows whether workers were restarted, so it checks this itself.
        if back := next((pair for pair in pairwise(reports) if pair[1].step < pair[0].step), None):
            self._warn(
                "StepsWentBack",
                f"the steps go back from {back[0].step} to {back[1].step}, as with several folds or a step"
                f" that starts again in each epoch. {CHOOSE}",
            )
        return reports

    def _match(self, text: str) -> Match | None:
        if not self._pattern and (match := self._split_columns.match(text, self._numbering.lines)):
            return match
        try:
            match = (self._pattern or self._by_name).match(text)
        except UnclearNumber as cause:
            self._warn("Unreadable", f'the line "{shortened(text)}" was not read: {cause}')
            return None
        if self._pattern is None:
            return match or self._match_row(text)
        if match and match.step is None and self._step_metric:
            return match._replace(step=self._steps.on_line(text.lower()))
        return match

    def _match_row(self, text: str) -> Match | None:
        table, kind = self._table, self._state.kind
        if kind and not (kind.unsigned or kind.unfinished or kind.split == TRAINING):
            table = None
        elif self._metric in text and (headed := Table.headed_by(text, self._metric, self._step_columns)):
            table = headed
        elif table and (match := table.match(text)):
            return match
        elif table and table.ends_at(text):
            table = None
        self._table, self._state.columns = table, table.columns if table else None
        return None

    def _await_step(self, held: Match, held_line: str, text: str) -> LogReport | None:
        match = self._match(text) if self._metric in text or self._pattern else None
        step = self._numbering.step_in([text]) if in_block(text) else None
        if in_block(text) and step is None and (match is None or same(match.value, held.value)):
            return None
        report = self._series.add(held._replace(step=step), held_line)
        self._awaiting_step = (match, text) if match else None
        if match is None and step is None:
            self._numbering.pass_over(text)
        return report

    def _warn(self, reason: str, message: str) -> None:
        self.warnings.setdefault(reason, message)


def _replaces(report: LogReport, earlier: LogReport) -> bool:
    better = report.is_better_kind or (earlier.provisional and not report.provisional)
    return report.step == earlier.step and (better or same(report.value, earlier.value))
