"""Finding the objective, its step and the other metrics on one line."""

import math
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import re2

from trialyard.api.status import Step
from trialyard.reporting.numbers import UnclearNumber, read_step, read_value

# `loss` is not the end of `val_loss`, `val/loss`, `val.loss`, `valid-loss` or `--loss`.
_STARTS_NAME = r"(?<![\w/@-])(?<!\w\.)"
_IS = r"\s*+[:=\uff1a]\s*+"
_QUOTE = r"""\\?["']"""
# A word that says which data a metric is of, as in LightGBM's `valid_1 auc` and `training's auc`.
_SPLIT = r"(?i:train(?:ing)?|val(?:id(?:ation)?)?|eval|test|dev)(?:_[0-9]{1,3})?(?:'s)?"
_SPLIT_BEFORE = re.compile(rf"(?<!\w)({_SPLIT}) $")
_LONGEST_SPLIT = len("validation_100's ")

_PAIR = re.compile(
    rf"""(?:["'](?P<key>[^\W\d][^"'\\:=,]{{0,63}}+){_QUOTE}"""
    rf"|{_STARTS_NAME}(?P<name>(?:{_SPLIT} )?[^\W\d][\w/@.-]{{0,63}}+(?:\(\w{{1,8}}\))?)){_IS}"
)
# These look like `name:number`, but are a device or a place in the source.
_NOT_A_METRIC = re.compile(r"cuda|.*\.(?:py|cc|cpp|go|rs|java)")

# These keep one long line from holding up the operator.
_LAST_MENTIONS, _SEARCHED_FOR_PAIRS = 16, 4096

# RE2's time is linear in the text times the compiled pattern, so both are bounded.
_PATTERN_MEMORY = 2 * 1024 * 1024
_PATTERN_INSTRUCTIONS = 2000
_PATTERN_WORK = 4 * 1024 * 1024


class PatternError(ValueError):
    """`objective.pattern` cannot be used; the message is for the user."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"objective.pattern {cause}")
        self.cause = cause


class Match(NamedTuple):
    value: float
    step: Step | None
    step_name: str | None = None
    twice: bool = False
    split: str | None = None


class NameMatcher:
    """Finds `name=value`, `name: value` and `"name": value`."""

    def __init__(self, metric: str, step_metric: str | None) -> None:
        self._metric = metric
        name = re.escape(metric)
        self._values = re.compile(rf"""(?:(?<=["']){name}{_QUOTE}|{_STARTS_NAME}{name}){_IS}""")
        self._steps = [_step_finder(name) for name in ([step_metric] if step_metric else ["step", "epoch"])]

    def match(self, text: str) -> Match | None:
        if self._metric not in text:
            return None
        found = [
            (name.start(), value)
            for name in deque(self._values.finditer(text), maxlen=_LAST_MENTIONS)
            if (value := read_value(text, name.end())) is not None
        ]
        if not found:
            return None
        start, value = found[-1]
        split = _SPLIT_BEFORE.search(text, max(0, start - _LONGEST_SPLIT), start)
        step, step_name = self._step(text)
        return Match(value, step, step_name, len(found) > 1, split[1] if split else None)

    def _step(self, text: str) -> tuple[Step | None, str | None]:
        for finder in self._steps:
            # The last one, since a progress bar for another step may stand before the report.
            for name in reversed(deque(finder.finditer(text), maxlen=_LAST_MENTIONS)):
                if (step := read_step(text, name.end())) is not None:
                    return step, name["quoted"] or name["bare"]
        return None, None


def _step_finder(step_name: str) -> re.Pattern[str]:
    name = re.escape(step_name)
    return re.compile(
        rf"""(?<=["'])(?P<quoted>{name}){_QUOTE}{_IS}"""
        rf"|{_STARTS_NAME}(?<!per )(?<!best )(?P<bare>{name})(?:{_IS}| ++#?|(?=\[))",
        re.IGNORECASE,
    )


class PatternMatcher:
    """Finds the first match of the user's RE2 pattern."""

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.max_mem = _PATTERN_MEMORY
        options.log_errors = False
        try:
            self._pattern = re2.compile(pattern.encode(errors="replace"), options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise PatternError(f"is not valid RE2: {cause}") from None
        groups = self._pattern.groupindex
        if b"value" not in groups:
            raise PatternError(r"needs a group named value, as in score (?P<value>\S+)")
        size = self._pattern.programsize
        if size > _PATTERN_INSTRUCTIONS:
            raise PatternError(
                f"compiles to {size} RE2 instructions, and the limit is "
                f"{_PATTERN_INSTRUCTIONS}; write + or * in place of large counts such as {{500}}"
            )
        self._value_group: int = groups[b"value"]
        self._step_group: int | None = groups.get(b"step")
        self._reach: int = _PATTERN_WORK // size

    def match(self, text: str) -> Match | None:
        data = text.encode(errors="replace")
        if len(data) > self._reach:
            raise UnclearNumber(f"objective.pattern is too large to search lines over {self._reach} bytes")
        found = self._pattern.search(data)
        if found is None or found[self._value_group] is None:
            return None
        value = read_value(found[self._value_group].decode(errors="replace"))
        if value is None:
            raise UnclearNumber("the pattern's group named value holds no number")
        step = found[self._step_group] if self._step_group else None
        return Match(value, None if step is None else read_step(step.decode(errors="replace")))


def named_numbers(text: str) -> Iterator[tuple[str, float]]:
    """Every `name=number` early on the line whose number is clear and finite."""
    for pair in _PAIR.finditer(text, 0, _SEARCHED_FOR_PAIRS):
        name = pair["key"] or pair["name"]
        with suppress(UnclearNumber):
            value = read_value(text, pair.end())
            if value is not None and math.isfinite(value) and not _NOT_A_METRIC.fullmatch(name):
                yield name, value
