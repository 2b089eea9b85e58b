"""Steps as programs print them: on a report's own line, or on the lines before it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from trialyard.api.objective import STEP_NAMES
from trialyard.api.status import Step
from trialyard.reporting.line_kinds import names_split
from trialyard.reporting.names import IS, closing_quote, whole_name
from trialyard.reporting.numbers import read_step

EPOCH = "epoch"
USUAL_NAMES, OTHER_NAMES = STEP_NAMES[:2], STEP_NAMES[2:]
# What stands for the name where a line starts with a bare number and a tab: `50:` or `[50]`.
LEADING, BRACKETED = "N:", "[N]"

_LAST_MENTIONS = 16
# Without the tab it may be a process's rank, as torchrun, mpirun and srun print it.
_LEADING = re.compile(r"(?:\s*+|[^\t]{0,120}[\]:|-] )(?:([0-9]{1,15}):|\[([0-9]{1,15})\])\t")
# These count batches as a rule: `391/391`, and a progress line that starts with `step 20/391 - `.
_ALL_DONE = re.compile(r"\[? *+([0-9]++) */ *+\1(?![0-9])")
_PROGRESS_LINE = re.compile(r"step ++[0-9]++/[0-9]++ (?:- |\[[=>.]{3})")
_LOSS = re.compile(r"loss[:= ]++-?[0-9]++\.[0-9]")
# `3epoch`, `3/20epoch` and `3rd epoch`.
_BEFORE_EPOCH = re.compile(r"(?<![\w./-])([0-9]{1,9})(?:/[0-9]{1,9})?(?:(?:st|nd|rd|th) )?$")
_EPOCH_AFTER_NUMBER = re.compile(r"(?s:.*)epoch(?:(?<=[0-9]epoch)|(?<=[0-9](?:st|nd|rd|th) epoch))(?!\w)")
# The number before a count of batches, as in `Train: 3 [ 50/390]`.
_BEFORE_BATCHES = re.compile(r"(?s:.*)train(?:ing)?:? ++([0-9]{1,9}) *+\[ *+[0-9]++/")

# These speak of some other step than the one that training has reached.
_ANOTHER_STEP = re.compile(r"\b(?:best|since)\b|\b(?:from|max|total|every|until|last) $")
_AFTER_NUMBER = re.compile(r"[^0-9\n]{0,16}+[0-9][0-9.,]*+(?: */ *+(?P<total>[0-9]{1,15}))?(?P<rest>.*)")
_ENDS_IN_WORD = re.compile(r"[a-z] \(?$")
_ONLY_WORDS = re.compile(r"[^0-9a-z]*+[a-z][^0-9]*+")


class PrintedStep(NamedTuple):
    step: Step
    name: str
    sure: bool = True
    """False if it may be a setting, as in `epoch=100` and `lr step 30`, or the end of an inner loop."""


class _Reached(NamedTuple):
    step: Step
    total: int | None
    like_setting: bool
    end: int


class StepFinder:
    """Finds the number named `step_metric`, or else one with a name that steps commonly have."""

    def __init__(self, step_metric: str | None) -> None:
        self._given = bool(step_metric)
        self.names = (step_metric.lower(),) if step_metric else (*USUAL_NAMES, *OTHER_NAMES)
        self._on_line = {name: _last_mention(name) for name in self.names}
        # In a table the number is in the next cell, or under its heading.
        in_table = r"| *+[|\u2502] *+| {2,}+[a-z].{0,200}+\n *+(?=[0-9]++/[0-9])"
        self._on_earlier_line = {name: _last_mention(name, in_table) for name in self.names}

    def on_line(self, line: str) -> PrintedStep | None:
        """The step of a report's line, given in lower case."""
        for name in self.names:
            if name in line:
                # The last one, since a progress bar for another step may stand before the report.
                for _, end, step in _mentions(self._on_line[name], name, line):
                    if self._given or name == EPOCH:
                        return PrintedStep(step, name)
                    if name in USUAL_NAMES or isinstance(step, int):
                        inner = _ALL_DONE.match(line, end) or _PROGRESS_LINE.match(line)
                        return PrintedStep(step, name, sure=not inner)
            if name == EPOCH and (epoch := _unusual_epoch(line)):
                return epoch
        if not self._given and "\t" in line and (leading := _LEADING.match(line)):
            return PrintedStep(int(leading[1] or leading[2]), LEADING if leading[1] else BRACKETED)
        return None

    def latest(self, lines: str, name: str, before: PrintedStep | None = None) -> PrintedStep | None:
        """The last step of that name in some lines in lower case, or else `before`, which preceded them."""
        if name not in self.names:
            return None
        found = self._reached(lines, name) if name in lines else iter(())
        last = next(found, None)
        if name == EPOCH and (epoch := _unusual_epoch(lines[last.end :] if last else lines)):
            return epoch
        if last is None:
            return before
        printed = PrintedStep(last.step, name)
        if self._given:
            return printed
        if name != EPOCH and last.step == last.total:
            return printed._replace(sure=False)
        if last.like_setting and last.step > 1 and last.total is None and before != printed:
            # A setting does not rise.
            earlier = next(found, before)
            return printed._replace(sure=earlier is not None and earlier.step < last.step)
        return printed

    def _reached(self, lines: str, name: str) -> Iterator[_Reached]:
        """The steps that training is said to have reached, from the last backwards."""
        for start, end, step in _mentions(self._on_earlier_line[name], name, lines):
            before = lines[lines.rfind("\n", 0, start) + 1 : start]
            after = _AFTER_NUMBER.match(lines, end)
            if after is None or _ANOTHER_STEP.search(before):
                continue
            # Neither `Step 2: load the data` nor a time, as in `step: 0.3`.
            is_count = isinstance(step, int) and not _ONLY_WORDS.fullmatch(after["rest"])
            if self._given or name == EPOCH or is_count:
                sign, total = lines[start:end], after["total"]
                in_prose = _ENDS_IN_WORD.search(before) and not names_split(before)
                like_setting = bool(":" in sign or "=" in sign or in_prose) and not _LOSS.search(
                    after["rest"]
                )
                yield _Reached(step, int(total) if total else None, like_setting, end)


@lru_cache(maxsize=64)
def _last_mention(name: str, other_signs: str = "") -> re.Pattern[str]:
    word = re.escape(name)
    # `Epoch(val) [2]` is the second epoch, but `Iter(val) [50/500]` counts the batches of a validation.
    of_training = "" if name == EPOCH else "(?!val|test)"
    return re.compile(
        rf"(?s:.*){whole_name(name)}(?<!per {word})(?<!best {word})(?P<sign>"
        rf"{closing_quote(name)}{IS}{other_signs}|(?:\({of_training}[a-z]{{1,10}}\))?(?:{IS}| ++#?|(?=\[)))"
        r"(?=[^\n0-9]{0,24}+[0-9])"
    )


def _mentions(pattern: re.Pattern[str], name: str, text: str) -> Iterator[tuple[int, int, Step]]:
    """From the last backwards: where the name starts, where its number starts, and the number."""
    start = len(text)
    for _ in range(_LAST_MENTIONS):
        if (found := pattern.match(text, 0, start)) is None:
            return
        start = found.start("sign") - len(name)
        if (step := read_step(text, found.end())) is not None:
            yield start, found.end(), step


def _unusual_epoch(text: str) -> PrintedStep | None:
    if "[" in text and (found := _BEFORE_BATCHES.match(text)):
        return PrintedStep(int(found[1]), EPOCH)
    if EPOCH in text and (found := _EPOCH_AFTER_NUMBER.match(text)):
        start = found.end() - len(EPOCH)
        if number := _BEFORE_EPOCH.search(text, max(0, start - 24), start):
            return PrintedStep(int(number[1]), EPOCH)
    return None
