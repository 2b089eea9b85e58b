"""The metrics of `constraints` and `others`, which a program may print on lines of their own."""

from collections.abc import Sequence
from contextlib import suppress

from trialyard.api.status import Step
from trialyard.reporting.matchers import Match, NameMatcher
from trialyard.reporting.numbers import UnclearNumber
from trialyard.reporting.parser_state import ParserState
from trialyard.reporting.steps import StepFinder


class FurtherMetrics:
    """A line with no step belongs to the last report if that lacks the metric, and else to the next."""

    def __init__(self, names: Sequence[str], steps: StepFinder, state: ParserState) -> None:
        self._matchers = {name: NameMatcher(name, steps) for name in names}
        self._state = state
        self._for_next: dict[str, float] = {}
        self._for_last: dict[str, float] = {}

    def of_report(self, text: str, metrics: dict[str, float]) -> dict[str, float]:
        """All the metrics of the report on this line."""
        found = {name: match.value for name, match in self._find(text).items()}
        metrics, self._for_next = self._for_next | metrics | found, {}
        self._state.further = [name for name in self._matchers if name in metrics]
        return metrics

    def note(self, text: str, last_step: Step | None) -> None:
        """A line that is no report. `last_step` is None where it cannot belong to the last one."""
        for name, match in self._find(text).items():
            if match.step:
                belongs = match.step.step + self._state.step_offset == last_step
            else:
                belongs = last_step is not None and name not in self._state.further
            (self._for_last if belongs else self._for_next)[name] = match.value
            if belongs and name not in self._state.further:
                self._state.further.append(name)

    def finish(self) -> None:
        """No report follows."""
        lacking = {name: value for name, value in self._for_next.items() if name not in self._state.further}
        self._for_last, self._for_next = self._for_last | lacking, {}

    def take_for_last(self) -> dict[str, float]:
        taken, self._for_last = self._for_last, {}
        return taken

    def _find(self, text: str) -> dict[str, Match]:
        found = {}
        for name, matcher in self._matchers.items():
            with suppress(UnclearNumber):
                if name in text and (match := matcher.match(text)):
                    found[name] = match
        return found
