"""Fills a template, and puts into it all that the page needs, so that it loads nothing."""

import base64
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2
import orjson

from trialyard.api.base import Json
from trialyard.api.parameters import Parameter
from trialyard.results.report import style
from trialyard.results.text import duration, number, scalar, visible

_MOST_CHOICES = 20


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    caption: str
    figures: Sequence[Json | None]
    instead: str = "No trial has reported a value yet."


def shared_file(name: str) -> str:
    """The scripts and the style sheet that the report and `trialyard ui` both use."""
    if name == "plotly.js":
        return resources.files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def document(template: str, sections: Sequence[Section], at: float, **values: object) -> str:
    scripts = [shared_file(name) for name in ("plotly.js", "charts.js", "page.js")]
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(shared_file), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(
        number=number, scalar=scalar, short=style.shortened, visible=visible, duration=duration, span=span
    )
    figures = orjson.dumps({each.key: list(filter(None, each.figures)) for each in sections}).decode()
    return environment.get_template(template).render(
        values,
        written=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at)),
        sections=sections,
        # With no `<` left, no text of a user's can end the element that holds the data.
        figures=figures.replace("<", "\\u003c"),
        scripts=scripts,
        script_hashes=[
            base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts
        ],
    )


def span(parameter: Parameter) -> str:
    """What the search may draw, in words."""
    if values := parameter.values:
        more = f" and {len(values) - _MOST_CHOICES:,} more" if len(values) > _MOST_CHOICES else ""
        text = ", ".join(style.shortened(value, 60) for value in values[:_MOST_CHOICES]) + more
    else:
        text = f"{number(parameter.min)} to {number(parameter.max)}"
        text += ", log scale" if parameter.log else ""
        text += f", in steps of {number(parameter.step)}" if parameter.step else ""
        if normal := parameter.normal:
            unit = " in powers of ten" if parameter.log else ""
            text += f", normal around {number(normal.mean)} with a deviation of {number(normal.stddev)}{unit}"
    if when := parameter.when:
        among = " or ".join(style.shortened(value, 60) for value in when.values[:_MOST_CHOICES])
        text += f"; only where {when.parameter} is {among}"
    return text
