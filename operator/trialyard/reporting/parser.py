"""A program's log lines, turned into reports with steps."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import islice

from trialyard.api.status import Step
from trialyard.api.tuningjob import Objective
from trialyard.reporting.lines import file_lines
from trialyard.reporting.matchers import Match, NameMatcher, PatternError, PatternMatcher, named_numbers
from trialyard.reporting.numbers import UnclearNumber

__all__ = ["LogReport", "PatternError", "ReportParser"]

MAX_METRICS = 32
_QUOTED_LENGTH = 200
_KERAS_HEADING = re.compile(r"Epoch \d+/\d+\s*")
_KERAS_BAR = "s/step - "


@dataclass(frozen=True, slots=True)
class LogReport:
    step: Step
    value: float
    """The objective, which may be NaN or infinite."""
    metrics: dict[str, float]
    """The line's other finite numbers, less its step."""
    numbered: bool
    """Whether this line carried its step."""
    repeats: str | None
    """The earlier line, shortened, if the objective had already appeared at this step."""


class ReportParser:
    """Reads one attempt's lines in order. `step` and `numbered` carry on from an earlier parser."""

    def __init__(self, objective: Objective, step: Step | None = None, numbered: bool = False) -> None:
        self.numbered = numbered
        # Why the first line that seemed to hold the objective was not read, for the user.
        self.unreadable: str | None = None
        self._metric = objective.metric
        self._matcher = (
            PatternMatcher(objective.pattern)
            if objective.pattern
            else NameMatcher(objective.metric, objective.step_metric)
        )
        self._step = step
        self._last_line: str | None = None
        self._rounds = _Rounds()
        self._names = _NamesSeen()

    @property
    def seen(self) -> list[str]:
        """Some of the metrics printed up to the first report: what to show if none comes."""
        names = self._names.recent()
        return [*names, f"{self._metric} ({self.unreadable})"] if self.unreadable else names

    def parse(self, text: str) -> LogReport | None:
        try:
            match = self._matcher.match(text)
        except UnclearNumber as cause:
            self.unreadable = self.unreadable or f'the line "{_shortened(text)}" was not read: {cause}'
            match = None
        if self._last_line is None:
            self._names.add(text)
        if match is None:
            self._rounds.pass_over(text)
            return None

        step = self._step_of(match, text)
        line = _shortened(text)
        earlier = self._last_line if step == self._step else None
        self._step, self._last_line = step, line
        self.numbered |= match.step is not None
        others = (pair for pair in named_numbers(text) if not self._is_objective_or_step(pair[0], match))
        return LogReport(
            step=step,
            value=match.value,
            metrics=dict(islice(others, MAX_METRICS)),
            numbered=match.step is not None,
            repeats=earlier or (line if match.twice else None),
        )

    def read(self, data: bytes) -> list[LogReport]:
        """The reports in a saved log."""
        if b"\n" not in data and b"\r" in data.strip():
            self.unreadable = (
                "the log's lines end in CR alone, which redraws one line; end them in LF or CRLF"
            )
        return [report for text in file_lines(data) if (report := self.parse(text))]

    def _step_of(self, match: Match, text: str) -> Step:
        if match.step is not None:
            return match.step
        begins_round = self._rounds.begins(match.split, text)
        if self._step is not None and (self.numbered or not begins_round):
            return self._step
        return int(self._step or 0) + 1

    def _is_objective_or_step(self, name: str, match: Match) -> bool:
        return name in (self._metric, match.step_name) or self._metric.endswith(f" {name}")


class _Rounds:
    """Keeps a count of steps from running ahead where a program reports twice in one round.

    LightGBM prints `training auc` and then `valid_1 auc`. Keras draws a second bar under the same
    `Epoch 3/10` when a callback breaks the line, and for a closing `evaluate`.
    """

    def __init__(self) -> None:
        self._splits: set[str | None] = set()
        self._under_heading = False
        self._heading_used = False

    def pass_over(self, text: str) -> None:
        if text.startswith("Epoch ") and _KERAS_HEADING.fullmatch(text):
            self._under_heading, self._heading_used = True, False

    def begins(self, split: str | None, text: str) -> bool:
        same_epoch = self._under_heading and self._heading_used and _KERAS_BAR in text
        other_split = split is not None and bool(self._splits) and self._splits.isdisjoint((split, None))
        self._heading_used = True
        if not other_split:
            self._splits.clear()
        self._splits.add(split)
        return not (same_epoch or other_split)


class _NamesSeen:
    """The latest metric names, from the start of a log, a sample of its middle, and its end."""

    _KEPT = 24
    _READ_IN_FULL = 64 * 1024
    _SAMPLED_ONE_IN = 256
    _TAIL_LINES, _TAIL_WIDTH = 16, 1024

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._allowance = float(self._READ_IN_FULL)
        self._tail: deque[str] = deque(maxlen=self._TAIL_LINES)

    def add(self, text: str) -> None:
        if "=" not in text and ":" not in text:
            return
        self._allowance += len(text) / self._SAMPLED_ONE_IN
        if self._allowance >= len(text):
            self._allowance -= len(text)
            self._scan(text)
        else:
            self._tail.append(text[: self._TAIL_WIDTH])

    def recent(self) -> list[str]:
        while self._tail:
            self._scan(self._tail.popleft())
        return list(self._names)

    def _scan(self, text: str) -> None:
        for name, _ in named_numbers(text):
            self._names.pop(name, None)
            self._names[name] = None
            if len(self._names) > self._KEPT:
                del self._names[next(iter(self._names))]


def _shortened(text: str) -> str:
    """The line's two ends: its step tends to be at one, and its metrics at the other."""
    text, half = text.strip(), _QUOTED_LENGTH // 2
    return text if len(text) <= _QUOTED_LENGTH else f"{text[:half]}...{text[-half:]}"
