"""A table whose rows end in parameters: a column for each where they fit, else one wrapped list."""

from collections.abc import Sequence

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from trialyard.api.base import Params
from trialyard.cli.console import table
from trialyard.results.text import assignments, scalar

_MOST_LISTED = 8
_LONGEST_UNBROKEN = 28


class ParameterTable:
    def __init__(self, headers: Sequence[str], right: Sequence[str], names: Sequence[str]) -> None:
        self._headers, self._right, self._names = headers, right, names
        self._rows: list[tuple[Sequence[str | Text], Params]] = []

    def add(self, cells: Sequence[str | Text], params: Params) -> None:
        self._rows.append((cells, {name: params[name] for name in self._names if name in params}))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = self._in_columns()
        needed = console.measure(columns, options=options.update_width(options.max_width + 1)).maximum
        yield columns if needed <= options.max_width else self._as_list()

    def _in_columns(self) -> Table:
        result = table(*self._headers, *map(scalar, self._names), right=self._right)
        for cells, params in self._rows:
            result.add_row(*cells, *(scalar(params.get(name, "-")) for name in self._names))
        return result

    def _as_list(self) -> Table:
        result = table(*self._headers, "PARAMETERS", right=self._right)
        for position, column in enumerate(result.columns[:-1]):
            column.no_wrap = all(len(cells[position]) <= _LONGEST_UNBROKEN for cells, _ in self._rows)
        for cells, params in self._rows:
            listed = assignments(dict(list(params.items())[:_MOST_LISTED]))
            more = len(params) - _MOST_LISTED
            result.add_row(*cells, f"{listed} and {more} more" if more > 0 else listed)
        return result
