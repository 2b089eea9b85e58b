"""Where nothing was read: the line that comes nearest to a report, and a pattern that would read it."""

import re
from collections import deque
from difflib import SequenceMatcher

_LONGEST_LINE, _LINES_KEPT, _MOST_NUMBERS, _CONTEXT = 400, 30, 24, 40
_VALUE = r"(?P<value>[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)"
_NUMBER = re.compile(r"(?<![\w.@])(?<!\w-)[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?(?![0-9]|\.[0-9])")
_HAS_NUMBER = re.compile(r"[0-9]")
_HAS_FRACTION = re.compile(r"[0-9]\.[0-9]")


class NearestLine:
    def __init__(self, metric: str) -> None:
        self._metric = metric.lower()
        self._last_word = re.split(r"[\W_]+", self._metric.strip("_"))[-1] or self._metric
        self._naming: deque[str] = deque(maxlen=_LINES_KEPT)
        self._others: deque[str] = deque(maxlen=_LINES_KEPT)

    def add(self, text: str) -> None:
        text = text[-_LONGEST_LINE:]
        if self._last_word in text.lower() and _HAS_NUMBER.search(text):
            self._naming.append(text)
        elif _HAS_FRACTION.search(text):
            self._others.append(text)

    def advice(self) -> str | None:
        lines = [*self._others, *self._naming]
        # One line of each shape is enough, and the latest wins a tie.
        shapes = {_NUMBER.sub("0", line): line for line in lines}.values()
        offers = [(*offer, at, line) for at, line in enumerate(shapes) for offer in self._offers(line)]
        if not offers:
            return None
        _, pattern, value, _, line = max(offers, key=lambda offer: (offer[0], offer[3]))
        quoted = pattern.replace("'", "''")
        offer = f"objective.pattern: '{quoted}' would read {value}"
        return f"The nearest line is {line.strip()!r}, from which {offer}"

    def _offers(self, line: str) -> list[tuple[float, str, str]]:
        """For each number with words beside it: their likeness to the metric, a pattern, and the number."""
        numbers, offers = list(_NUMBER.finditer(line))[:_MOST_NUMBERS], []
        for index, number in enumerate(numbers):
            start = numbers[index - 1].end() if index else 0
            before = re.search(
                r"(?<!\w)[^\W\d].*", line[max(start, number.start() - _CONTEXT) : number.start()]
            )
            after = re.match(r"%? ?[^\W\d]\w*(?: [^\W\d]\w*)?", line[number.end() :])
            fraction = 0.2 * ("." in number[0]) + 0.2 * line.startswith("%", number.end())
            if before:
                offers.append((self._likeness(before[0]) + fraction, _literal(before[0]) + _VALUE, number[0]))
            if after:
                offers.append(
                    (self._likeness(after[0]) + fraction - 0.1, _VALUE + _literal(after[0]), number[0])
                )
        return [
            offer for offer in offers if (found := re.search(offer[1], line)) and found["value"] == offer[2]
        ]

    def _likeness(self, words: str) -> float:
        plain, metric = (re.sub(r"[\W_]+", " ", each.lower()).strip() for each in (words, self._metric))
        return SequenceMatcher(None, plain, metric).ratio() + (self._last_word in plain)


def _literal(text: str) -> str:
    return re.sub(r"\s+", r"\\s+", re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text))
