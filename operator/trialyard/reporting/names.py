"""The names of metrics in a log: where one starts and ends, and which a program prints."""

import math
import re
from collections import deque
from collections.abc import Container, Iterator

from trialyard.reporting.numbers import UnclearNumber, read_number

IS = r"[^\S\n]*+[:=\uff1a][^\S\n]*+"
QUOTE = r"""\\?["']"""
# `loss` is not the end of `val_loss`, `val/loss`, `val.loss`, `valid-loss` or `--loss`.
_STARTS_NAME = r"(?<![\w/@-])(?<!\w\.)"
# A word that says which data a metric is of, as in LightGBM's `valid_1 auc` and `training's auc`.
_SPLIT = r"(?i:train(?:ing)?|val(?:id(?:ation)?)?|eval|test|dev)(?:_[0-9]{1,3})?(?:'s)?"

_PAIR = re.compile(
    rf"""(?:["'](?P<key>[^\W\d][^"'\\:=,]{{0,63}}+){QUOTE}"""
    rf"|{_STARTS_NAME}(?P<name>(?:{_SPLIT} )?[^\W\d][\w/@.-]{{0,63}}+(?:\(\w{{1,8}}\))?)){IS}"
)
# These look like `name:number`, but are a device or a place in the source.
_NOT_A_METRIC = re.compile(r"cuda|.*\.(?:py|cc|cpp|go|rs|java)")

# This keeps one long line from holding up the operator.
_SEARCHED_FOR_PAIRS = 4096


def whole_name(name: str) -> str:
    """A pattern for the name where no longer name ends in it. The name is first, which `re` finds fast."""
    name = re.escape(name)
    return rf"{name}(?<![\w/@-]{name})(?<!\w\.{name})"


def closing_quote(name: str) -> str:
    """A pattern to follow `whole_name`, for a name that has quotes around it."""
    return rf"""(?<=["']{re.escape(name)}){QUOTE}"""


def named_numbers(text: str, left_out: Container[str] = ()) -> Iterator[tuple[str, float]]:
    """Every `name=number` early on the line whose number is clear and finite."""
    for pair in _PAIR.finditer(text, 0, _SEARCHED_FOR_PAIRS):
        name = pair["key"] or pair["name"]
        if name in left_out:
            continue
        try:
            number = read_number(text, pair.end())
        except UnclearNumber:
            continue
        if number and math.isfinite(number[0]) and not _NOT_A_METRIC.fullmatch(name):
            yield name, number[0]


class NamesSeen:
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
