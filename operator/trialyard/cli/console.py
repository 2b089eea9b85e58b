"""Printing. Strings are never read as markup, and their control characters are spelled out."""

import json
import os
import sys
from collections.abc import Iterable

import click
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table

from trialyard.results.text import visible

_UNBOUNDED = 1_000_000


def make_console(*, stderr: bool = False) -> Console:
    """Off a terminal nothing is wrapped or cut, so that grep sees whole lines."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=None if stream.isatty() else _UNBOUNDED,
        force_terminal=stream.isatty(),
    )


class Escaped:
    """Renders anything with its control characters spelled out and no padding at the ends of lines."""

    def __init__(self, content: RenderableType) -> None:
        self._content = content

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(self._content, options, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            for position, (text, style, _control) in enumerate(line, start=1):
                yield Segment(visible(text.rstrip() if position == len(line) else text), style)
            yield Segment.line()


def show(content: RenderableType = "", *, stderr: bool = False) -> None:
    console = make_console(stderr=stderr)
    with console.capture() as captured:
        console.print(Escaped(content), crop=False)
    click.echo(captured.get(), nl=False, err=stderr)


def show_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def table(*headers: str, right: Iterable[str] = ()) -> Table:
    """A table with no borders, like kubectl's. The columns named in `right` hold numbers."""
    result = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headers))
    numeric = set(right)
    for header in headers:
        result.add_column(header, justify="right" if header in numeric else "left", overflow="fold")
    return result
