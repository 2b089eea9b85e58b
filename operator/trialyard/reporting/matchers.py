"""Finding the objective by its name on one line."""

import re
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from trialyard.reporting import line_kinds
from trialyard.reporting.line_kinds import Batches, Kind
from trialyard.reporting.names import IS, closing_quote, whole_name
from trialyard.reporting.numbers import UnclearNumber, is_percent, read_number
from trialyard.reporting.steps import PrintedStep, StepFinder

# This keeps one long line from holding up the operator.
_LAST_MENTIONS = 16
# A whole number after a space is too often something else, as in `loss 2 of 3`.
_FRACTION_NEXT = r"(?=\[?[-+]?(?:[0-9]*+\.[0-9]|[0-9]++(?:%|e-[0-9])|(?i:nan|inf)\b))"
_REMARK = r" ?\([%a-zA-Z][^()]{0,24}+\)"
_AFTER_SPACE = rf"(?:{_REMARK}| is| ?-+>|[\"'],)?[ \t]++{_FRACTION_NEXT}"
# As in `loss (val): 0.3`, `precision (mAP) = 0.3` and `loss after epoch 2: 0.3`.
_AFTER_REMARK = rf"(?:{_REMARK}|\)| (?:after|at|for|in|on) (?i:epoch|step|iteration|round) [0-9/]++){IS}"
_IN_NEXT_CELL = r" *+[|\u2502] *+(?=[^ |\u2502]++ *+[|\u2502] *+$)"
# What follows the percentage of a progress bar, whose title may end in the metric's name.
_PROGRESS = re.compile(r"%(?:\|[^|a-z]{0,512}+\| *+[0-9.]++\w?/| [\u2500\u2501])")
# After a value, as in `(best 0.9 at epoch 3)`.
_STEP_OF_BEST = re.compile(
    r"\bbest\b[^|]{0,48}?(?:\bat|\bin|\bfrom|@|\() ?(?:epoch|step|iter)\w*+\W{0,3}[0-9]++"
)
_IN_BRACKETS = re.compile(r"%? ?\( *+(-?[0-9]++\.[0-9]++(?:e[-+]?[0-9]++)?|nan)%?\)")


class Match(NamedTuple):
    value: float
    percent: bool
    step: PrintedStep | None
    label: str | None = None
    """The word that says which data the value is of."""
    unsigned: bool = False
    needs_step: bool = False
    """It could be prose, so it is a report only in a log that has steps."""
    called_best: bool = False
    twice: bool = False
    batches: Batches | None = None
    in_brackets: float | None = None
    """A second number, as in `0.5 (0.62)`."""
    metrics: dict[str, float] | None = None
    """The other metrics, where the line itself does not name them."""


class _Mention(NamedTuple):
    value: float
    end: int
    before: str
    label: str | None
    called_best: bool
    sign: re.Match[str]


class NameMatcher:
    """Finds `name=value`, `name: value` and `"name": value`, or else `name value` and `| name | value |`."""

    def __init__(self, metric: str, steps: StepFinder) -> None:
        self._steps = steps
        self._has_split = line_kinds.names_split(metric)
        self._signed = re.compile(rf"{whole_name(metric)}(?:{closing_quote(metric)})?{IS}")
        self._unsigned = re.compile(
            rf"{whole_name(metric)}(?:(?P<prose>{_AFTER_SPACE})|{_AFTER_REMARK}|{_IN_NEXT_CELL})"
        )

    def match(self, text: str) -> Match | None:
        found = self._mentions(self._signed, text)
        unsigned = not found
        if unsigned:
            with suppress(UnclearNumber):
                found = self._mentions(self._unsigned, text)
        if not found:
            return None
        if len(found) > 1:
            found = _likeliest(found)
        last, line = found[-1], text.lower()
        if "best" in line:
            line = line[: last.end] + _STEP_OF_BEST.sub("", line[last.end :])
        second = _IN_BRACKETS.match(text, last.end)
        return Match(
            last.value,
            is_percent(text, last.end),
            self._steps.on_line(line),
            last.label or (None if self._has_split else line_kinds.split_field(line)),
            unsigned,
            unsigned and bool(last.sign["prose"]),
            last.called_best,
            len(found) > 1,
            line_kinds.batches(last.before),
            float(second[1]) if second else None,
        )

    def _mentions(self, pattern: re.Pattern[str], text: str) -> list[_Mention]:
        found = []
        for sign in deque(pattern.finditer(text), maxlen=_LAST_MENTIONS):
            if (number := read_number(text, sign.end())) and not _PROGRESS.match(text, number[1]):
                before = line_kinds.text_before(text, sign.start())
                label = None if self._has_split else line_kinds.split_label(before + sign[0].lower())
                found.append(_Mention(*number, before, label, line_kinds.is_called_best(before), sign))
        return found


def _likeliest(found: list[_Mention]) -> list[_Mention]:
    found = [mention for mention in found if not mention.called_best] or found
    kinds = [Kind(line_kinds.split_of(mention.label)) for mention in found]
    return [
        mention
        for mention, kind in zip(found, kinds, strict=True)
        if not any(other.beats(kind) for other in kinds)
    ]
