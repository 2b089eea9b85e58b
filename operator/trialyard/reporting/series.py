"""Which of the lines that hold the objective are reports, and when that is unsure."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from trialyard.api.objective import Objective
from trialyard.api.status import Step
from trialyard.reporting.line_kinds import TEST, TRAINING, VALIDATION, Kind, names_split, split_of
from trialyard.reporting.matchers import Match
from trialyard.reporting.names import named_numbers
from trialyard.reporting.numbering import Numbering
from trialyard.reporting.parser_state import ParserState
from trialyard.reporting.steps import EPOCH, PrintedStep

MAX_METRICS = 32
CHOOSE = "Set objective.pattern or objective.stepMetric to choose"
_QUOTED_LENGTH = 200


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
    is_better_kind: bool = False
    """Whether it is of validation, and the last report was not."""


class Series:
    def __init__(
        self, objective: Objective, state: ParserState, numbering: Numbering, warn: Callable[[str, str], None]
    ) -> None:
        self.last_line: str | None = None
        self._metric, self._highest_is_best = objective.metric, objective.mode == "max"
        self._by_name = not objective.pattern
        # Of `Average loss: 0.5`, the other metrics would include `loss`.
        words = objective.metric.split(" ")
        self._own_names = {" ".join(words[start:]) for start in range(len(words))}
        self._state, self._numbering, self._warn = state, numbering, warn
        self._left_out: str | None = None

    def finish(self) -> None:
        state = self._state
        if state.kind and not state.past_first_step:
            if state.kind.unfinished:
                self._warn_unfinished()
            if self._left_out:
                self._warn_mixed(self._left_out, "only the first was read")

    def add(self, match: Match, text: str) -> LogReport | None:
        state, numbering = self._state, self._numbering
        epoch = numbering.epoch_around(match.step, text)
        if epoch:
            match = match._replace(step=None)
        printed = epoch or match.step or numbering.earlier()
        batches = match.batches if printed and printed.name == EPOCH else None
        last = state.kind
        if self._restates_best(match, printed):
            numbering.pass_over(text)
            return None
        kind = Kind(self._split(match, printed), bool(batches and batches.unfinished), match.unsigned)
        if (match.needs_step and printed is None) or self._leaves_out(match, kind, printed, text):
            numbering.pass_over(text)
            return None

        value = match.value
        if match.in_brackets is not None and match.batches:
            # Beside a count of batches, `0.5 (0.62)` is the last batch's value and the mean of all.
            value = match.in_brackets
        elif match.in_brackets is not None and not same(match.in_brackets, value):
            self._warn("TwoValues", f"{shortened(text)!r} gives two values; the first is read. {CHOOSE}")
        step_before = numbering.step
        step = numbering.advance(printed, match.label, text, own=match.step is not None)
        done = batches.done if batches else None
        if last:
            self._compare(last, kind, value, done, text, same_step=step == step_before)
            state.past_first_step |= step != step_before
        if match.twice:
            self._warn_repeated(repr(shortened(text)))
        if match.called_best and state.best is not None and match.step is None:
            self._warn_mixed(text, "both are read")
        if not match.called_best and math.isfinite(value):
            best = value if state.best is None else state.best
            state.best = max(best, value) if self._highest_is_best else min(best, value)
        # A line that ends an inner loop is often of training, whether or not it says so.
        unsure = (
            kind.unfinished
            or kind.split == TRAINING
            or bool(epoch and kind.split is None and not names_split(self._metric))
        )
        # By the second step it is known whether the program has a better kind of line.
        state.provisional = unsure and not state.past_first_step
        state.kind, state.value, state.batches_done = kind, value, done
        self.last_line, self._left_out = text, None
        return LogReport(
            step=step,
            value=value,
            metrics=self._other_metrics(match, text),
            numbered=match.step is not None or state.step_on_earlier_line,
            percent=match.percent,
            provisional=state.provisional,
            is_better_kind=bool(last and state.kind.split == VALIDATION != last.split),
        )

    def _split(self, match: Match, printed: PrintedStep | None) -> str | None:
        """Where a step has a line of validation after one that names no data, the latter kind is training."""
        state, split = self._state, split_of(match.label)
        repeats_step = (
            self._by_name
            and state.kind
            and state.kind.split is None
            and printed
            and printed.step + state.step_offset == self._numbering.step
            and not (match.called_best or same(match.value, state.value, 1e-2))
        )
        if not (repeats_step or state.unlabelled_is_training):
            return split
        if split is None and match.step is None and self._numbering.under_validation():
            split = VALIDATION
        state.unlabelled_is_training |= split == VALIDATION
        return split or (TRAINING if state.unlabelled_is_training else None)

    def _is_later(self, printed: PrintedStep | None) -> bool:
        return printed is None or printed.step + self._state.step_offset > (self._numbering.step or 0)

    def _restates_best(self, match: Match, printed: PrintedStep | None) -> bool:
        state, later = self._state, self._is_later(printed)
        if match.called_best and not (match.step and later) and same(match.value, state.best, 2e-3):
            return True
        if later:
            return False
        if match.step:
            return self._numbering.announces_best()
        # A table may be printed once more, for the best weights.
        return state.past_first_step and bool(match.metrics) and same(match.value, state.best, 5e-3)

    def _leaves_out(self, match: Match, kind: Kind, printed: PrintedStep | None, text: str) -> bool:
        """Whether the program has a better kind of line."""
        state, later = self._state, self._is_later(printed)
        if state.kind is None or not state.kind.beats(kind):
            return False
        # Only the missing `=` speaks against it, which is enough if it says nothing new.
        by_sign = not state.kind.beats(kind._replace(unsigned=False)) and kind.split != TRAINING
        by_sign &= later or not (state.past_first_step and kind.split == TEST)
        if by_sign and not any(same(match.value, known, 1e-2) for known in (state.value, state.best)):
            self._warn_mixed(text, "only the first is read")
        if later:
            self._left_out = text
        return True

    def _compare(
        self, last: Kind, kind: Kind, value: float, done: int | None, text: str, *, same_step: bool
    ) -> None:
        """Warns unless a report follows the last as one of a series, or plainly takes its place."""
        state = self._state
        took_over = state.unlabelled_is_training and last.split is None
        if same_step and state.provisional and (last.unfinished or kind.beats(last) or took_over):
            return
        if took_over:
            self._warn_mixed(text, "from here on only the second is read")
            return
        goes_on = done is not None and state.batches_done is not None and done > state.batches_done
        if same_step and not goes_on and not same(value, state.value):
            earlier = f"{shortened(self.last_line)!r} and then " if self.last_line else ""
            self._warn_repeated(f"{earlier}{shortened(text)!r}")
        elif last.unfinished and not same_step and not goes_on:
            self._warn_unfinished()
        elif kind.split != last.split or (kind.unsigned != last.unsigned and not same_step):
            self._warn_mixed(text, "both are read")

    def _other_metrics(self, match: Match, text: str) -> dict[str, float]:
        step_name = match.step.name if match.step else None
        own = self._own_names
        pairs = named_numbers(text, own) if match.metrics is None else match.metrics.items()
        others = (pair for pair in pairs if pair[0] not in own and pair[0].lower() != step_name)
        return dict(islice(others, MAX_METRICS))

    def _warn_repeated(self, lines: str) -> None:
        where = f"{self._metric} appears more than once at step {self._numbering.step}"
        self._warn("RepeatedAtStep", f"{where}: {lines}; the last stands. {CHOOSE}")

    def _warn_mixed(self, text: str, outcome: str) -> None:
        first = repr(shortened(self.last_line)) if self.last_line else "an earlier one"
        lines = f"{first} and {shortened(text)!r}"
        self._warn("MixedLines", f"{self._metric} is on two kinds of line, {lines}; {outcome}. {CHOOSE}")

    def _warn_unfinished(self) -> None:
        line = f", {shortened(self.last_line)!r}" if self.last_line else ""
        self._warn(
            "PartOfEpoch",
            f"the last {self._metric} of a step comes before its last batch{line}."
            " Name a metric that is printed once all batches are done",
        )


def same(value: float, other: float | None, rounding: float = 1e-4) -> bool:
    """Whether these could be one number, printed to different lengths."""
    return other is not None and math.isclose(value, other, rel_tol=rounding)


def shortened(text: str) -> str:
    """The line's two ends: its step tends to be at one, and its metrics at the other."""
    text, half = text.strip(), _QUOTED_LENGTH // 2
    return text if len(text) <= _QUOTED_LENGTH else f"{text[:half]}...{text[-half:]}"
