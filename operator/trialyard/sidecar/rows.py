"""Lines of JSON, CSV or text, as rows of named numbers."""

import csv
import json
import re
from collections.abc import Collection, Iterator

Row = dict[str, float]
# What starts a row in the sidecar's log, and a remark on what could not be read.
ROW, PROBLEM = "trialyard-row ", "trialyard-problem "

_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE | re.ASCII
)
_MOST_DEPTH = 8


def number_in(value: object) -> float | None:
    is_number = _NUMBER.fullmatch(value.strip()) if isinstance(value, str) else type(value) in (int, float)
    return float(str(value)) if is_number else None


def json_row(line: str) -> Row | None:
    """None unless the line is one object. A nested name is joined with dots."""
    try:
        found = json.loads(line) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return None if found is None else dict(_numbers(found, "", _MOST_DEPTH))


def _numbers(fields: dict[str, object], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for name, value in fields.items():
        if isinstance(value, dict) and depth:
            yield from _numbers(value, f"{prefix}{name}.", depth - 1)
        elif (number := number_in(value)) is not None:
            yield prefix + name, number


class CsvRows:
    """The header is the last line with no number. Once one names a wanted column, only such a one counts."""

    def __init__(self, wanted: Collection[str]) -> None:
        self._wanted = set(wanted)
        self._header: list[str] = []
        self._delimiter = ","

    def read(self, line: str) -> Row | str | None:
        """A row, or a problem."""
        delimiter = max(",;\t", key=line.count)
        names = _cells(line, delimiter)
        if not any(names):
            return None
        has_wanted = not self._wanted.isdisjoint(self._header)
        if self._wanted.intersection(names) or not (
            has_wanted or any(number_in(each) is not None for each in names)
        ):
            self._header, self._delimiter = names, delimiter
            return None
        cells = _cells(line, self._delimiter)
        # Where commas do not part the cells, a spreadsheet may have written them as decimal points.
        numbers = [number_in(cell if self._delimiter == "," else cell.replace(",", ".")) for cell in cells]
        if any(cells[len(self._header) :]):
            return f"{PROBLEM}the row {line[:200]!r} does not fit the header, so it was not read"
        for name, cell, number in zip(self._header, cells, numbers, strict=False):
            if name in self._wanted and number is None and re.search(r"\d", cell):
                return f"{PROBLEM}{cell[:40]!r} under {name} is not a plain number, so its row was not read"
        return {name: n for name, n in zip(self._header, numbers, strict=False) if name and n is not None}


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
