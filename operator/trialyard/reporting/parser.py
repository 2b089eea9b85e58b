"""A program's log lines, turned into reports with steps."""

import math
import re
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from trialyard.api.status import Step
from trialyard.api.suggestions import did_you_mean
from trialyard.api.tuningjob import Objective
from trialyard.reporting.further import FurtherMetrics
from trialyard.reporting.line_kinds import TRAINING, Kind, split_of
from trialyard.reporting.lines import file_lines
from trialyard.reporting.matchers import Match, NameMatcher
from trialyard.reporting.names import NamesSeen, named_numbers, whole_name
from trialyard.reporting.nearest_line import NearestLine
from trialyard.reporting.numbering import Numbering, in_block
from trialyard.reporting.numbers import UnclearNumber
from trialyard.reporting.parser_state import ParserState
from trialyard.reporting.patterns import PatternError, PatternMatcher
from trialyard.reporting.steps import EPOCH, PrintedStep, StepFinder
from trialyard.reporting.tables import Table, row_match
from trialyard.sidecar.rows import PROBLEM, ROW

__all__ = ["LogReport", "PatternError", "ReportParser"]

MAX_METRICS = 32
_QUOTED_LENGTH = 200
_CHOOSE = "Set objective.pattern or objective.stepMetric to choose"


@dataclass(frozen=True, slots=True)
class LogReport:
    step: Step
    value: float
    """The objective, which may be NaN or infinite."""
    metrics: dict[str, float]
    """The line's other finite numbers, less its step; and those of `constraints` and `others`."""
    numbered: bool
    """Whether the log gave this report's step."""
    percent: bool
    """Whether the value was printed with `%`."""
    provisional: bool
    """A better value for this step may follow, so decide nothing on this one until the step ends."""


class ReportParser:
    """Reads one attempt's lines in order.

    To go on after a report's line, pass that report's step, and `numbered` and `state` as they were then.
    """

    def __init__(
        self, objective: Objective, step: Step | None = None, numbered: bool = False, state: str | None = None
    ) -> None:
        self.warnings: dict[str, str] = {}
        """Each way in which the reading is unsure: a reason, and a message about its first case."""
        self._metric, self._highest_is_best = objective.metric, objective.mode == "max"
        # Of `Average loss: 0.5`, the other metrics would include `loss`.
        words = objective.metric.split(" ")
        self._own_names = {" ".join(words[start:]) for start in range(len(words))}
        self._state = ParserState.load(state)
        self._steps = StepFinder(objective.step_metric)
        self._pattern = PatternMatcher(objective.pattern) if objective.pattern else None
        self._step_metric = objective.step_metric
        self._whole_name = re.compile(whole_name(objective.metric) + r"(?!\w)")
        self._by_name = NameMatcher(objective.metric, self._steps)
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
        self._last_line: str | None = None
        self._left_out: str | None = None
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
        if self._last_line is None:
            self._names.add(text)
            if not text.startswith(ROW):
                self._nearest.add(text)
        if self._has_source and text.startswith(ROW):
            row = row_match(text, self._metric, self._steps.names)
            return self._report(row, text) if row else None
        if self._awaiting_step:
            return self._await_step(*self._awaiting_step, text)
        named = self._metric in text and self._whole_name.search(text)
        match = self._match(text) if named or self._pattern or self._table else None
        if match is None:
            self._numbering.pass_over(text)
        elif match.step is None and self._numbering.may_follow(text):
            self._awaiting_step = match, text
        else:
            return self._report(match, text)
        return None

    def finish(self) -> LogReport | None:
        """To call at the log's end. It may add warnings, and gives a report that still awaited its step."""
        held, self._awaiting_step = self._awaiting_step, None
        report = self._report(*held) if held else None
        if self.further:
            report = report and replace(report, metrics=self.further.of_report("", report.metrics))
            self.further.finish()
        self._numbering.finish()
        state = self._state
        if state.kind and not state.past_first_step:
            if state.kind.unfinished:
                self._warn_unfinished()
            if self._left_out:
                self._warn_mixed(self._left_out, "only the first was read")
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
                f" that starts again in each epoch. {_CHOOSE}",
            )
        return reports

    def _match(self, text: str) -> Match | None:
        try:
            match = (self._pattern or self._by_name).match(text)
        except UnclearNumber as cause:
            self._warn("Unreadable", f'the line "{_shortened(text)}" was not read: {cause}')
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
        if in_block(text) and step is None and (match is None or _same(match.value, held.value)):
            return None
        report = self._report(held._replace(step=step), held_line)
        self._awaiting_step = (match, text) if match else None
        if match is None and step is None:
            self._numbering.pass_over(text)
        return report

    def _report(self, match: Match, text: str) -> LogReport | None:
        state, numbering = self._state, self._numbering
        printed = match.step or numbering.earlier()
        batches = match.batches if printed and printed.name == EPOCH else None
        kind = Kind(split_of(match.label), bool(batches and batches.unfinished), match.unsigned)
        if (match.needs_step and printed is None) or self._leaves_out(match, kind, printed, text):
            numbering.pass_over(text)
            return None

        value = match.value
        if match.in_brackets is not None and match.batches:
            # Beside a count of batches, `0.5 (0.62)` is the last batch's value and the mean of all.
            value = match.in_brackets
        elif match.in_brackets is not None and not _same(match.in_brackets, value):
            self._warn("TwoValues", f"{_shortened(text)!r} gives two values; the first is read. {_CHOOSE}")
        step_before = numbering.step
        step = numbering.advance(printed, match.label, text, own=match.step is not None)
        done = batches.done if batches else None
        if state.kind:
            self._compare(state.kind, kind, value, done, text, same_step=step == step_before)
            state.past_first_step |= step != step_before
        if match.twice:
            self._warn_repeated(repr(_shortened(text)))
        if match.called_best and state.best is not None and match.step is None:
            self._warn_mixed(text, "both are read")
        if not match.called_best and math.isfinite(value):
            best = value if state.best is None else state.best
            state.best = max(best, value) if self._highest_is_best else min(best, value)
        state.kind, state.value, state.batches_done = kind, value, done
        self._last_line, self._left_out = text, None
        return LogReport(
            step=step,
            value=value,
            metrics=self._other_metrics(match, text),
            numbered=match.step is not None or state.step_on_earlier_line,
            percent=match.percent,
            provisional=self._is_provisional(kind),
        )

    def _leaves_out(self, match: Match, kind: Kind, printed: PrintedStep | None, text: str) -> bool:
        """Whether the line only restates the best value, or the program has a better kind of line."""
        state = self._state
        later = printed is None or printed.step + state.step_offset > (self._numbering.step or 0)
        if match.called_best and not (match.step and later) and _same(match.value, state.best, 2e-3):
            return True
        if state.kind is None or not state.kind.beats(kind):
            return False
        # Only the missing `=` speaks against it, which is enough if it says nothing new.
        by_sign = not state.kind.beats(kind._replace(unsigned=False)) and kind.split != TRAINING
        if by_sign and not any(_same(match.value, known, 1e-2) for known in (state.value, state.best)):
            self._warn_mixed(text, "only the first is read")
        if later:
            self._left_out = text
        return True

    def _compare(
        self, last: Kind, kind: Kind, value: float, done: int | None, text: str, *, same_step: bool
    ) -> None:
        """Warns unless a report follows the last as one of a series, or plainly takes its place."""
        state = self._state
        if same_step and self._is_provisional(last) and (last.unfinished or kind.beats(last)):
            return
        goes_on = done is not None and state.batches_done is not None and done > state.batches_done
        if same_step and not goes_on and not _same(value, state.value):
            earlier = f"{_shortened(self._last_line)!r} and then " if self._last_line else ""
            self._warn_repeated(f"{earlier}{_shortened(text)!r}")
        elif last.unfinished and not same_step and not goes_on:
            self._warn_unfinished()
        elif kind.split != last.split or (kind.unsigned != last.unsigned and not same_step):
            self._warn_mixed(text, "both are read")

    def _is_provisional(self, kind: Kind) -> bool:
        # By the second step it is known whether the program has a better kind of line.
        return not self._state.past_first_step and (kind.unfinished or kind.split == TRAINING)

    def _other_metrics(self, match: Match, text: str) -> dict[str, float]:
        step_name = match.step.name if match.step else None
        own = self._own_names
        pairs = named_numbers(text, own) if match.metrics is None else match.metrics.items()
        others = (pair for pair in pairs if pair[0] not in own and pair[0].lower() != step_name)
        return dict(islice(others, MAX_METRICS))

    def _warn(self, reason: str, message: str) -> None:
        self.warnings.setdefault(reason, message)

    def _warn_repeated(self, lines: str) -> None:
        where = f"{self._metric} appears more than once at step {self._numbering.step}"
        self._warn("RepeatedAtStep", f"{where}: {lines}; the last stands. {_CHOOSE}")

    def _warn_mixed(self, text: str, outcome: str) -> None:
        first = repr(_shortened(self._last_line)) if self._last_line else "an earlier one"
        lines = f"{first} and {_shortened(text)!r}"
        self._warn("MixedLines", f"{self._metric} is on two kinds of line, {lines}; {outcome}. {_CHOOSE}")

    def _warn_unfinished(self) -> None:
        line = f", {_shortened(self._last_line)!r}" if self._last_line else ""
        self._warn(
            "PartOfEpoch",
            f"the last {self._metric} of a step comes before its last batch{line}."
            " Name a metric that is printed once all batches are done",
        )


def _replaces(report: LogReport, earlier: LogReport) -> bool:
    better = earlier.provisional and not report.provisional
    return report.step == earlier.step and (better or _same(report.value, earlier.value))


def _same(value: float, other: float | None, rounding: float = 1e-4) -> bool:
    """Whether these could be one number, printed to different lengths."""
    return other is not None and math.isclose(value, other, rel_tol=rounding)


def _shortened(text: str) -> str:
    """The line's two ends: its step tends to be at one, and its metrics at the other."""
    text, half = text.strip(), _QUOTED_LENGTH // 2
    return text if len(text) <= _QUOTED_LENGTH else f"{text[:half]}...{text[-half:]}"
