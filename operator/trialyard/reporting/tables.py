"""Finding the objective in a table with a header row."""

import math
import re
from collections.abc import Sequence

from trialyard.reporting import line_kinds
from trialyard.reporting.matchers import Match
from trialyard.reporting.names import whole_name
from trialyard.reporting.numbers import read_step
from trialyard.reporting.steps import PrintedStep
from trialyard.sidecar.rows import ROW, json_row

_WIDEST = 1024
_PROGRESS_BAR = re.compile(r": +[0-9]{1,3}%")
_LOGGER_PREFIX = re.compile(r"^.*(?:: |\] |[a-zA-Z] - )")
_BORDER = re.compile(r"[|\u2502\u2503]")
_WIDE_GAP = re.compile(r"\t\s*+| \s++")
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?|nan|inf)%?", re.IGNORECASE)
_ALL_CLASSES = re.compile(r"all|total|overall|mean|average|avg", re.IGNORECASE)


class Table:
    """The columns that a header row named. Its rows may come at any time after it."""

    def __init__(self, columns: list[str], metric: str, step_names: Sequence[str]) -> None:
        self.columns = columns
        self._value = columns.index(metric)
        lowered = [column.lower() for column in columns]
        self._step_name = next((name for name in step_names if name in lowered), None)
        self._step = lowered.index(self._step_name) if self._step_name else None

    @classmethod
    def headed_by(cls, text: str, metric: str, step_names: Sequence[str]) -> "Table | None":
        cells = _cells(text)
        # Single spaces part columns only where one is the step; else any sentence would be a header.
        if metric not in cells and any(word.lower() in step_names for word in text.split(maxsplit=1)[:1]):
            cells = [word for cell in cells for word in cell.split()]
        # One bracket may enclose several columns, as in `Box(P  R  mAP)`.
        cells = [cell if "(" in cell else cell.removesuffix(")") for cell in cells]
        return cls(cells, metric, step_names) if _is_header(cells) and cells.count(metric) == 1 else None

    def ends_at(self, text: str) -> bool:
        """Whether another table begins, whose rows would pass for this one's."""
        cells = _cells(text) if self._step is None else []
        return len(cells) == len(self.columns) and _is_header(cells)

    def match(self, text: str) -> Match | None:
        cells = _cells(text)
        if len(cells) != len(self.columns):
            cells = [word for cell in cells for word in cell.split()]
        if len(cells) != len(self.columns) or not _NUMBER.fullmatch(cells[self._value]):
            return None
        step = None
        if self._step is not None and self._step_name:
            if (number := read_step(cells[self._step])) is None:
                return None
            step = PrintedStep(number, self._step_name)
        words = [cell for cell in cells if cell.isalpha() and not _NUMBER.fullmatch(cell)]
        label = line_kinds.split_label(" ".join(words).lower())
        # A row that starts with any other name is about one class, or one run of many.
        if not (step or label or _NUMBER.fullmatch(cells[0]) or _ALL_CLASSES.fullmatch(cells[0])):
            return None
        numbers = {
            name: float(cell.rstrip("%"))
            for name, cell in zip(self.columns, cells, strict=True)
            if _NUMBER.fullmatch(cell)
        }
        return Match(
            numbers[self.columns[self._value]],
            cells[self._value].endswith("%"),
            step,
            label,
            unsigned=True,
            metrics={name: value for name, value in numbers.items() if name and math.isfinite(value)},
        )


class SplitColumns:
    """A row for each metric, under a header such as `train | validation | test`."""

    def __init__(self, metric: str) -> None:
        cells = rf"(?:[ \t|\u2502]++(?:{_NUMBER.pattern}|N/A)){{2,4}}+"
        self._row = re.compile(rf"{whole_name(metric)}:?({cells})[ |\u2502]*+$")

    def match(self, text: str, lines_above: Sequence[str]) -> Match | None:
        if not (row := self._row.search(text)):
            return None
        cells = _BORDER.sub(" ", row[1]).split()
        headers = (line_kinds.split_labels(line.lower()) for line in reversed(lines_above))
        labels = next((each for each in headers if len(each) == len(cells)), [])
        columns = [each for each in zip(labels, cells, strict=False) if each[1] != "N/A"]
        if not columns:
            return None
        label, cell = max(columns, key=lambda column: line_kinds.worth(column[0]))
        return Match(float(cell.rstrip("%")), cell.endswith("%"), None, label, unsigned=True)


def row_match(text: str, metric: str, step_names: Sequence[str]) -> Match | None:
    """A row as the sidecar prints it. Its names are exact, so nothing is guessed."""
    row = json_row(text.removeprefix(ROW)) or {}
    if metric not in row:
        return None
    steps = {
        name.lower(): read_step(f"{value:.15g}") for name, value in row.items() if name.lower() in step_names
    }
    found = (PrintedStep(step, name) for name in step_names if (step := steps.get(name)) is not None)
    finite = {name: value for name, value in row.items() if math.isfinite(value)}
    return Match(row[metric], False, next(found, None), metrics=finite)


def _is_header(cells: list[str]) -> bool:
    has_words = any(character.isalpha() for cell in cells for character in cell[:1])
    return len(cells) > 1 and has_words and not any(_NUMBER.fullmatch(cell) or "=" in cell for cell in cells)


def _cells(text: str) -> list[str]:
    if len(text) > _WIDEST:
        return []
    text = _LOGGER_PREFIX.sub("", _PROGRESS_BAR.split(text, maxsplit=1)[0], count=1).strip()
    if text.startswith("[") and text.endswith("]") and ", " in text:
        return [cell.strip("'\"") for cell in text[1:-1].split(", ")]
    if _BORDER.search(text):
        return [cell.strip() for cell in _BORDER.split(text.strip("|\u2502\u2503"))]
    return text.split(",") if "," in text and " " not in text else _WIDE_GAP.split(text)
