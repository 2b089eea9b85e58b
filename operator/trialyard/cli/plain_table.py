"""Long tables and CSV. They are aligned here, since a rich table of 10,000 rows takes many seconds."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import click
from rich.cells import cell_len

from trialyard.api.base import Scalar
from trialyard.results.text import duration, scalar, visible

GAP = "  "
_LONGEST_CELL = 40


@dataclass(frozen=True)
class Column:
    cells: list[str]
    width: int


def column(title: str, key: str, values: list[Scalar | None], wide: bool) -> Column:
    if key == "seconds":
        texts = [duration(float(value or 0)) for value in values]
    else:
        texts = [
            "-" if value is None else scalar(value, digits=5 if key == "value" else 4) for value in values
        ]
    if key != "trial" and not wide:
        texts = [text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..." for text in texts]
    texts.insert(0, scalar(title))
    width = max(map(cell_len, texts))
    is_text = any(isinstance(value, str | bool) for value in values)
    padded = [(text, " " * (width - cell_len(text))) for text in texts]
    return Column([text + pad if is_text else pad + text for text, pad in padded], width)


def print_columns(columns: Sequence[Column]) -> None:
    click.echo(
        "\n".join(GAP.join(cells).rstrip() for cells in zip(*(each.cells for each in columns), strict=True))
    )


def print_csv(text: str) -> None:
    click.echo(visible(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text.encode(), nl=False)
