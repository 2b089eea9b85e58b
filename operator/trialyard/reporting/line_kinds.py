"""What a line says of its value: which data it is of, and whether all of that data is in it yet."""

import re
from typing import NamedTuple

TRAINING, TEST, VALIDATION = "training", "test", "validation"
_WORTH = {TRAINING: 0, TEST: 1, VALIDATION: 2}
_SPLITS = {"tr": TRAINING, "te": TEST, "va": VALIDATION, "ev": VALIDATION, "de": VALIDATION}

_WORD = r"train(?:ing)?|val(?:i|id(?:ation|ating|ate)?)?|eval(?:uation|uating|uate)?|test(?:ing)?|dev"
_IN_NAME = re.compile(rf"(?<![a-z])(?:{_WORD})(?![a-z])")
# A word of its own. Not a part of a path, nor another metric, as `train_loss=1` and `test: 0.6` are.
_LABEL = re.compile(
    rf"(?<![\w./-])(?:{_WORD})(?:_\w++(?![\"']? *+[:=]| ++[-0-9]))?"
    r"(?![\w/-]|\.\w|[\"']? *+(?:=|:? *+-?[0-9]++\.[0-9]))"
)
_FIELD = re.compile(rf"\b(?:mode|phase|split|stage|subset)[\"']? *+[:=] *+[\"']?({_WORD})\b")
_BEST = re.compile(r"(?<![\w/-])(?:best|highest|lowest) [^.|]{0,24}$")
_FRACTION = re.compile(r"[0-9]\.[0-9]")
_SEARCHED_BEFORE = 512

_BATCHES = re.compile(
    rf"(?:(?:[0-9\]]|(?:{_WORD}):?) *+\[ *+(?=[0-9]++ */ *+[0-9]++(?:\]| \())"  # `Test: [10/39]`
    r"|\b(?:batch|iter|iteration|step)[:= \[]{1,8}+"
    r"|epoch:? ++[0-9]++(?:[:,]| \|)? ++"
    r"|\| *+(?=[0-9]++/[0-9]++ \[[^\]]*+$)"  # A progress bar, with the value inside its brackets.
    r"|^ *+(?=[0-9]++/[0-9]++ [^0-9]))"
    r"(?P<done>[0-9]{1,12}) */ *+(?P<total>[0-9]{1,12})(?![0-9/.])"
)


class Kind(NamedTuple):
    split: str | None = None
    unfinished: bool = False
    """Printed in the middle of a pass over the data."""
    unsigned: bool = False
    """No `=` or `:` ties the number to the name."""

    def beats(self, other: "Kind") -> bool:
        """Whether a program that prints both kinds of line means this one as its result."""
        if self.split and other.split and self.split != other.split:
            return _WORTH[self.split] > _WORTH[other.split]
        return (self.unfinished, self.unsigned) < (other.unfinished, other.unsigned)


class Batches(NamedTuple):
    done: int
    total: int

    @property
    def unfinished(self) -> bool:
        # Many programs count them from 0.
        return self.done + 1 < self.total


def text_before(text: str, start: int) -> str:
    """What the functions below take: the text before a value's name, in lower case."""
    return text[max(0, start - _SEARCHED_BEFORE) : start].lower()


def names_split(text: str) -> bool:
    return _IN_NAME.search(text.lower()) is not None


def split_label(before: str) -> str | None:
    """The nearest word that names some data, such as `train` or `valid_1`."""
    if not ("val" in before or "train" in before or "test" in before or "dev" in before):
        return None
    labels = split_labels(before)
    return labels[-1] if labels else None


def split_field(line: str) -> str | None:
    """The value of a field such as `"split": "val"`, which may come after the metric."""
    found = _FIELD.search(line) if "val" in line or "train" in line or "test" in line else None
    return found[1] if found else None


def split_labels(line: str) -> list[str]:
    return _LABEL.findall(line)


def is_validation_heading(line: str) -> bool | None:
    """None unless the line is a heading: of an epoch, or of some data with no value after it."""
    label = split_label(line)
    if label and not _FRACTION.search(line, line.rindex(label)):
        return split_of(label) == VALIDATION
    return False if "epoch" in line else None


def split_of(label: str | None) -> str | None:
    return _SPLITS[label[:2]] if label else None


def worth(label: str) -> int:
    return _WORTH[_SPLITS[label[:2]]]


def is_called_best(before: str) -> bool:
    return "est " in before and _BEST.search(before) is not None


def batches(before: str) -> Batches | None:
    found = _BATCHES.search(before) if "/" in before else None
    return Batches(int(found["done"]), int(found["total"])) if found else None
