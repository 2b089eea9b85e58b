"""Which step a report belongs to: one on its line, one on an earlier line, or a count."""

import re
from collections.abc import Callable

from trialyard.api.status import Step
from trialyard.reporting.line_kinds import TRAINING, is_validation_heading, split_label, split_of
from trialyard.reporting.parser_state import ParserState
from trialyard.reporting.steps import BRACKETED, EPOCH, LEADING, OTHER_NAMES, PrintedStep, StepFinder

# Most lines are no reports, so they are only kept, and searched many at a time.
_MOST_LINES, _LINES_KEPT, _LINE_WIDTH = 96, 24, 512

_REPORTS_CHECKED = 8
_COUNTS = r"(?:step|epoch|iter|iteration|update|round|episode|batch|batche)s?(?:_total)?"
_NAMED_COUNT = re.compile(
    rf"(?<![\w/])(?<!per )(\w{{0,32}}?{_COUNTS}|ep|it|itr)\W{{1,24}}?([0-9]{{1,15}})(?!\.?\w)"
)
_COUNT_THEN_NAME = re.compile(rf"(?<![\w.])([0-9]{{1,15}}) ({_COUNTS})\b")
_LEADING_COUNTS = re.compile(r"\W{0,12}+([0-9]{1,8})(?:[/,|] *+([0-9]{1,9}))?[\]):|]*+(?![-:./,0-9])")
_IN_BRACKETS = re.compile(r" \[([0-9]{1,15})\] ")
_STEP_ENDED = re.compile(r"done|end|finish|complete|took|time|sav")


class Numbering:
    def __init__(
        self,
        finder: StepFinder,
        state: ParserState,
        step: Step | None,
        numbered: bool,
        warn: Callable[[str, str], None],
        *,
        step_metric: str | None,
        only_counts: bool,
    ) -> None:
        self.step, self.numbered = step, numbered
        self._finder, self._state, self._warn = finder, state, warn
        self._step_metric, self._only_counts = step_metric, only_counts
        # A step inside an epoch may start again with each, so on other lines the epoch comes first.
        self._names = sorted(finder.names, key=lambda name: name != EPOCH)
        # The latest of those that were passed over since the last report.
        self.lines: list[str] = []
        self._searched = 0
        self._found: dict[str, PrintedStep] = {}
        self._resumed = step is not None
        self._counted = 0
        self._counts: dict[str, int] = {}
        self._split_above: str | None = None

    def pass_over(self, text: str) -> None:
        self.lines.append(text[:_LINE_WIDTH])
        if len(self.lines) > _MOST_LINES:
            self._search()
            if self._state.unlabelled_is_training or self._state.provisional:
                self.under_validation()
            del self.lines[:-_LINES_KEPT]
            self._searched = _LINES_KEPT

    def earlier(self) -> PrintedStep | None:
        """The step of a report whose own line has none; None if it is to be counted."""
        self._search()
        if not self.numbered or self.step is None:
            return next((found for name in self._names if (found := self._sure(name))), None)
        state = self._state
        last = PrintedStep(self.step - state.step_offset, state.step_name or "")
        found = self._found.get(last.name) if last.name else next(iter(self._found.values()), None)
        return found if found and (found.step >= last.step or state.step_on_earlier_line) else last

    def epoch_around(self, own: PrintedStep | None, text: str) -> PrintedStep | None:
        """The epoch, where the step on a report's line only counts that epoch's batches."""
        if own is None or own.sure or self._state.step_name not in (None, EPOCH):
            return None
        epoch = self._finder.latest(text.lower(), EPOCH) or self.earlier()
        return epoch if epoch and epoch.name == EPOCH else None

    def under_validation(self) -> bool:
        """Whether the latest heading, such as `Validating...` or `Epoch 3`, opens a validation."""
        headings = (is_validation_heading(line.lower()) for line in reversed(self.lines))
        state = self._state
        state.under_validation = next((each for each in headings if each is not None), state.under_validation)
        return state.under_validation

    def announces_best(self) -> bool:
        """Whether the line above says that the best round is now printed again."""
        above = self.lines[-1].lower().rstrip() if self.lines else ""
        return "best " in above and above.endswith(":")

    def may_follow(self, text: str) -> bool:
        """Whether the line is in a block of names and values that has yet to give `stepMetric`."""
        if not self._step_metric or self._state.counting or not in_block(text):
            return False
        lines = self.lines[-_LINES_KEPT:]
        start = len(lines)
        while start and in_block(lines[start - 1]):
            start -= 1
        # The step of an earlier block is not this one's.
        lines[:start] = [line for line in lines[:start] if not in_block(line)]
        return not self.step_in(lines)

    def step_in(self, lines: list[str]) -> PrintedStep | None:
        return self._finder.latest("\n".join(lines).lower(), self._names[0])

    def advance(self, printed: PrintedStep | None, label: str | None, text: str, *, own: bool) -> Step:
        """Moves on to a report's step."""
        self.step = self._count(label, text) if printed is None else self._take(printed, own=own)
        self.lines.clear()
        self._found.clear()
        self._searched = 0
        return self.step

    def finish(self) -> None:
        if self._state.counting and self._step_metric:
            self._warn(
                "StepNotFound",
                f"objective.stepMetric is {self._step_metric}, but no report has a number of that name"
                " on or before its line, so the steps are counted from 1",
            )

    def _sure(self, name: str) -> PrintedStep | None:
        found = self._found.get(name)
        return found if found and found.sure else None

    def _search(self) -> None:
        if self._searched == len(self.lines) or self._state.counting or self._only_counts:
            return
        # One line is searched again, since a number may stand under its name.
        text = "\n".join(self.lines[max(0, self._searched - 1) :]).lower()
        self._searched = len(self.lines)
        for name in [self._state.step_name] if self._state.step_name else self._names:
            if found := self._finder.latest(text, name, self._found.get(name)):
                self._found[name] = found
                if found.sure:
                    return

    def _take(self, printed: PrintedStep, *, own: bool) -> Step:
        state = self._state
        if not self.numbered and not state.counting:
            state.step_offset = self._offset(printed, own=own)
        elif state.step_name and printed.name != state.step_name:
            state.step_offset = 0
            self._warn(
                "MixedSteps",
                f"some reports are numbered by {state.step_name} and others by {printed.name};"
                " set objective.stepMetric to choose",
            )
        step = printed.step + state.step_offset
        if state.step_offset and printed.name == BRACKETED and step > (self.step or 0) + 1:
            self._warn(
                "StepsCounted",
                f"[{printed.step}] is taken as step {step}, since the rounds start at [0];"
                " give objective.pattern a group named step to use the printed number",
            )
        if own or step != self.step:
            state.step_on_earlier_line = not own
        self.numbered, state.counting, state.step_name = True, False, printed.name or None
        return step

    def _offset(self, first: PrintedStep, *, own: bool) -> Step:
        """A program that resumes from a checkpoint may start its headings and rounds again."""
        may_start_again = not own or (
            not self._step_metric and first.name in (*OTHER_NAMES, LEADING, BRACKETED)
        )
        if self.step is not None and may_start_again and first.step <= self.step:
            return self.step + 1 - first.step
        return 1 if first[:2] == (0, BRACKETED) else 0

    def _count(self, label: str | None, text: str) -> Step:
        """One more, unless the line is about other data of the same round: `train auc`, then `valid auc`."""
        state = self._state
        state.counting = True
        if label is None and in_block(text):
            # A block may repeat a metric in a part of itself.
            label = " " * min(len(text) - len(text.lstrip()), 32)
        if self.step is not None and label and state.labels and not {label, None} & {*state.labels}:
            state.labels = [*state.labels[-7:], label]
            return self.step
        state.labels = [label]
        step = int(self.step or 0) + 1
        self._counted += 1
        if self._counted <= _REPORTS_CHECKED:
            self._check_count(step, text)
            self._check_sections()
        return step

    def _check_count(self, step: int, text: str) -> None:
        """Warns if the log has a count of its own that does not keep pace with the reports."""
        lines = [*self.lines[-_LINES_KEPT:], text[:_LINE_WIDTH]]
        before, counts = self._counts, _named_counts(lines) | _unnamed_counts(text)
        self._counts = before | counts
        if self._counted == 1:
            return
        self.finish()
        rises = {name: count - before[name] for name, count in counts.items() if name in before}
        ahead = None if 1 in rises.values() else next((name for name in rises if rises[name] > 1), None)
        if ahead is None and not self._resumed and not self._only_counts and EPOCH not in before:
            # The first report came before the first heading, unless those lines close an epoch.
            headings = [line for line in lines if not _STEP_ENDED.search(line.lower())]
            counts = _named_counts(headings)
            ahead = EPOCH if counts.get(EPOCH, step) != step else None
        if ahead:
            self._warn(
                "StepsCounted",
                f"the steps are counted from 1, but at step {step} {ahead} in the log is {counts[ahead]};"
                " set objective.stepMetric, or give objective.pattern a group named step",
            )

    def _check_sections(self) -> None:
        """Warns if the line above each report says by turns that it is of training and of other data."""
        above = self.lines[-1].lower() if self.lines else ""
        before, self._split_above = self._split_above, split_of(split_label(above))
        if self._split_above == TRAINING and before not in (None, TRAINING):
            self._warn(
                "MixedLines",
                f"reports of {before} and of training are both counted as steps; give them different names",
            )


def in_block(text: str) -> bool:
    return text.startswith((" ", "\t", "|", "\u2502"))


def _named_counts(lines: list[str]) -> dict[str, int]:
    text = "\n".join(lines).lower()
    counts = {name: int(count) for count, name in _COUNT_THEN_NAME.findall(text)}
    return counts | {name: int(count) for name, count in _NAMED_COUNT.findall(text)}


def _unnamed_counts(text: str) -> dict[str, int]:
    leading = _LEADING_COUNTS.match(text)
    counts = {"the first number": leading[1], "the second number": leading[2]} if leading else {}
    if bracketed := _IN_BRACKETS.search(text[:_LINE_WIDTH]):
        counts["the number in brackets"] = bracketed[1]
    return {name: int(count) for name, count in counts.items() if count}
