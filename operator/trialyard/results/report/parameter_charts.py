"""Charts of the parameters: parallel coordinates, and importance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.api.parameters import Parameter
from trialyard.results.analysis.samples import Sample, position, share, usual_range
from trialyard.results.job import Job
from trialyard.results.report import style
from trialyard.results.report.style import axis, broken_line, figure, text
from trialyard.results.text import number

MOST_AXES = 10
_MOST_TICKS = 12
_MOST_BARS = 25
_INACTIVE = -0.12
# By rank, since the values of good trials crowd together. Each band ends at this share of the samples.
_BANDS = ((0.1, "best tenth", style.BEST), (0.33, "best third", style.BLUE), (1.0, "the rest", "#c5ccd4"))


@dataclass(frozen=True)
class _Axis:
    label: str
    positions: list[float]
    ticks: dict[float, str]


def parallel_coordinates(job: Job, samples: Sequence[Sample], importance: Mapping[str, float]) -> Json | None:
    """Plotly's own chart, whose axes filter, needs WebGL; `withoutWebGL` is the same one in plain lines."""
    if not samples:
        return None
    by_importance = sorted(job.spec.parameters, key=lambda parameter: -importance.get(parameter.name, 0))
    # The most important stands next to the objective.
    axes = [_parameter_axis(parameter, samples) for parameter in reversed(by_importance[:MOST_AXES])]
    axes.append(_objective_axis(job, samples))
    bands = [
        next(i for i, band in enumerate(_BANDS) if rank < band[0] * len(samples))
        for rank in range(len(samples))
    ]
    return _filterable(axes, bands) | {"withoutWebGL": _plain(axes, bands)}


def _filterable(axes: Sequence[_Axis], bands: Sequence[int]) -> Json:
    colours = [colour for _, _, colour in reversed(_BANDS)]
    scale = [
        [(index + edge) / len(colours), colour] for index, colour in enumerate(colours) for edge in (0, 1)
    ]
    trace = {
        "type": "parcoords",
        "dimensions": [
            {
                "label": text(each.label, 24),
                "values": each.positions,
                "range": [min(0, *each.ticks), 1],
                "tickvals": list(each.ticks),
                # These alone are drawn as they are, with no tags or entities read.
                "ticktext": list(each.ticks.values()),
            }
            for each in axes
        ],
        "line": {
            "color": [-band for band in bands],
            "colorscale": scale,
            "cmin": 0.5 - len(_BANDS),
            "cmax": 0.5,
            "showscale": True,
            "colorbar": {
                "tickvals": [-index for index in range(len(_BANDS))],
                "ticktext": [name for _, name, _ in _BANDS],
                "thickness": 10,
                "len": 0.4,
                "outlinewidth": 0,
                "xpad": 30,
            },
        },
        "tickfont": {"size": 12},
        "labelfont": {"size": 13},
    }
    return figure([trace], 440, margin={"l": 100, "r": 40, "t": 60, "b": 30})


def _plain(axes: Sequence[_Axis], bands: Sequence[int]) -> Json:
    traces = []
    for index, (_, name, colour) in reversed(list(enumerate(_BANDS))):
        rows = [row for row, band in enumerate(bands) if band == index]
        lines = ([(x, each.positions[row]) for x, each in enumerate(axes)] for row in rows)
        traces.append(broken_line(lines, name=name, line={"color": colour, "width": 1.3}))
    labels = [
        {
            "x": x,
            "y": y,
            "text": text(label),
            "showarrow": False,
            "xanchor": "right",
            "bgcolor": "rgba(255,255,255,0.7)",
        }
        for x, each in enumerate(axes)
        for y, label in each.ticks.items()
    ]
    names = [text(each.label, 24) for each in axes]
    xaxis = axis(
        tickvals=list(range(len(axes))), ticktext=names, gridcolor=style.INK, range=[-0.4, len(axes) - 0.8]
    )
    return figure(traces, 440, xaxis=xaxis, yaxis={"visible": False}, annotations=labels)


def _parameter_axis(parameter: Parameter, samples: Sequence[Sample]) -> _Axis:
    found = [position(parameter, sample.params.get(parameter.name)) for sample in samples]
    if parameter.values:
        marked = parameter.values[:: math.ceil(len(parameter.values) / _MOST_TICKS)]
    else:
        marked = list(_round_values(parameter))
    ticks = {position(parameter, value) or 0: style.shortened(value, 16) for value in marked}
    if None in found:
        ticks[_INACTIVE] = "inactive"
    return _Axis(parameter.name, [_INACTIVE if at is None else round(at, 4) for at in found], ticks)


def _round_values(parameter: Parameter) -> list[float]:
    low, high = parameter.min or 0, parameter.max or 0
    between = [
        low * (high / low) ** (i / 4) if parameter.log else low + (high - low) * i / 4 for i in (1, 2, 3)
    ]
    if parameter.log and high / low >= 100:
        powers = range(math.ceil(math.log10(low) + 0.2), math.floor(math.log10(high) - 0.2) + 1)
        between = [10.0**power for power in powers[:: math.ceil(len(powers) / _MOST_TICKS)]]
    rounded = [round(value) if parameter.type == "int" else float(f"{value:.3g}") for value in between]
    return [low, *(value for value in rounded if low < value < high), high]


def _objective_axis(job: Job, samples: Sequence[Sample]) -> _Axis:
    low, high = usual_range([sample.value for sample in samples], job)
    positions = [round(min(1, max(0, share(sample.value, low, high))), 4) for sample in samples]
    ticks = (
        {i / 4: number(low + (high - low) * i / 4, 4) for i in range(5)} if high > low else {0.5: number(low)}
    )
    return _Axis(job.metric, positions, ticks)


def importance_bars(importance: Mapping[str, float]) -> Json | None:
    shown = list(importance.items())[:_MOST_BARS]
    if not shown:
        return None
    rows = list(range(len(shown)))
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [value for _, value in shown],
        "y": rows,
        "text": [f"{value:.0%}" for _, value in shown],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": style.BLUE},
        "hoverinfo": "skip",
    }
    names = [f"{text(name, 32)} " for name, _ in shown]
    yaxis = axis(tickvals=rows, ticktext=names, autorange="reversed", showgrid=False)
    xaxis = axis(tickformat=".0%", range=[0, shown[0][1] * 1.12])
    return figure([trace], 70 + 34 * len(shown), xaxis=xaxis, yaxis=yaxis, margin={"t": 10, "r": 20, "b": 40})
