"""The manual's pages and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = sorted(
    {
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/**/*.md"),
        *ROOT.glob("examples/**/*.md"),
        *ROOT.glob("*/README.md"),
    }
)


class Block(NamedTuple):
    language: str
    title: str | None
    line: int
    text: str


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks(page):
    found = []
    for token in tokens(page):
        if token.type == "fence":
            title = re.search(r'title="(.*)"', token.info)
            found.append(
                Block(token.info.partition(" ")[0], title and title[1], token.map[0] + 1, token.content)
            )
    return found


def write_tutorial_files(folder):
    for block in blocks(TUTORIAL):
        if block.title:
            (folder / block.title).write_text(block.text)


def tutorial_commands():
    return [line for block in blocks(TUTORIAL) if block.language == "sh" for line in block.text.splitlines()]
