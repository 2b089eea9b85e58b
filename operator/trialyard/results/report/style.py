"""What the charts share. Figures are Plotly's plain JSON: its object model is slow on large data."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from trialyard.api.base import Json, Params, Value
from trialyard.api.status import TrialPhase
from trialyard.results.analysis.samples import usual_range
from trialyard.results.job import Job, Trial
from trialyard.results.text import number, scalar

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
GREY, INK, GRID = "#98a2ad", "#1c2530", "#e8ebef"
PHASE_COLOURS = {
    TrialPhase.STOPPED: GREY,
    TrialPhase.PENDING: SKY,
    TrialPhase.PAUSED: PINK,
    TrialPhase.FAILED: RED,
    TrialPhase.RUNNING: GREEN,
    TrialPhase.SUCCEEDED: BLUE,
}
BEST = ORANGE
PAPER, VEIL, FAINT, IDLE = "#ffffff", "rgba(255,255,255,0.75)", "#c5ccd4", "#f4ecd8"
STAR = {"color": BEST, "symbol": "star", "size": 14, "line": {"color": INK, "width": 1}}
# What charts.js puts in place of each on a dark screen.
_DARK = {
    PAPER: "#1b2129",
    VEIL: "rgba(27,33,41,0.75)",
    INK: "#dfe5ec",
    GRID: "#2d3641",
    FAINT: "#56616e",
    IDLE: "#332f26",
    BLUE: "#3d9be0",
    RED: "#f2555a",
}
_PARAMETERS_IN_HOVER = 12


def text(value: Value, longest: int = 64) -> str:
    """Plotly reads tags and entities in its labels, and users' text must stay text."""
    return html.escape(shortened(value, longest), quote=False)


def shortened(value: Value, longest: int) -> str:
    shown = scalar(value)
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def hover(title: str, lines: Iterable[str]) -> str:
    return "<br>".join([f"<b>{text(title, 100)}</b>", *lines])


def parameter_lines(job: Job, params: Params) -> list[str]:
    shown = list(job.ordered(params).items())[:_PARAMETERS_IN_HOVER]
    return [f"{text(name)} = {text(value)}" for name, value in shown]


def trial_hover(job: Job, trial: Trial) -> str:
    status = trial.status
    outcome = f"{status.phase} at step {number(status.step)}, {text(job.metric)} {number(status.value)}"
    if status.phase == TrialPhase.FAILED:
        outcome = f"Failed: {text(status.reason or '')}"
    breaks = [f"Breaks a constraint: {text(broken, 200)}"] if (broken := job.breaches(trial)) else []
    return hover(trial.name, [outcome, *breaks, *parameter_lines(job, trial.params)])


def broken_line(pieces: Iterable[Sequence[tuple[float, float | None]]], **more: Any) -> Json:
    """Many lines as one trace, which a browser draws far faster than a trace for each."""
    points = [point for piece in pieces for point in (*piece, (None, None))]
    return scatter(points, **{"mode": "lines", "hoverinfo": "skip", **more})


def scatter(points: Sequence[tuple[float | None, float | None]], **more: Any) -> Json:
    return {"type": "scatter", "x": [x for x, _ in points], "y": [y for _, y in points], **more}


def marks(
    points: Sequence[tuple[float, float | None]], hovers: Sequence[str], marker: Json, **more: Any
) -> Json:
    return scatter(points, mode="markers", marker=marker, hovertext=list(hovers), hoverinfo="text", **more)


def axis(title: str = "", **more: Any) -> Json:
    return {"title": {"text": title}, "gridcolor": GRID, "zeroline": False, "automargin": True, **more}


def objective_axis(job: Job, values: Sequence[float]) -> Json:
    low, high = usual_range(values, job)
    if (low, high) == (min(values), max(values)):
        return axis(text(job.metric))
    margin = (high - low) * 0.05
    return axis(f"{text(job.metric)} (outliers lie beyond the axis)", range=[low - margin, high + margin])


def time_unit(seconds: float) -> tuple[float, str]:
    """The seconds in a unit that suits this length of time, and the axis's title."""
    size, name = (
        (3600, "hours") if seconds > 3 * 3600 else (60, "minutes") if seconds > 300 else (1, "seconds")
    )
    return size, f"{name} of the job's time"


def fading(count: int) -> float:
    """An opacity at which this many overlapping lines still show where they crowd."""
    return max(0.15, min(0.9, 5 / max(1, count) ** 0.5))


def figure(traces: Iterable[Json], height: int = 400, **layout: Any) -> Json:
    common = {
        "height": height,
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "modebar": {"bgcolor": VEIL, "color": GREY, "activecolor": INK},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "margin": {"l": 60, "r": 20, "t": 36, "b": 50},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left", "bgcolor": PAPER, "font": {"color": INK}},
    }
    return {"data": list(traces), "layout": common | layout, "dark": _DARK}
