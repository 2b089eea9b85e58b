"""Charts of the parameters: parallel coordinates, the value against each, and importance."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from trialyard.api.base import Json, Params
from trialyard.api.parameters import Parameter
from trialyard.results.analysis.samples import Sample, position, share, usual_range
from trialyard.results.job import Job, Trial
from trialyard.results.report import style
from trialyard.results.report.style import axis, broken_line, figure, hover, marks, text
from trialyard.results.text import number

MOST_AXES = 10
_MOST_TICKS = 12
_MOST_BARS = 25
# In the charts of all parameters together.
_MOST_MARKS = 7500
# On an axis that runs from 0 to 1: an inactive parameter, or the value of a failed trial.
APART = -0.12
# By rank, since the values of good trials crowd together. Each band ends at this share of the samples.
_BANDS = ((0.1, "best tenth", style.BEST), (0.33, "best third", style.BLUE), (1.0, "the rest", style.FAINT))
_FAILED = (math.inf, "failed", style.RED)


@dataclass(frozen=True)
class Axis:
    label: str
    positions: list[float]
    ticks: dict[float, str]


@dataclass(frozen=True)
class Lines:
    """Parallel coordinates: a line for each sample, and then for each failed trial."""

    trials: list[str]
    axes: list[Axis]
    bands: list[int]

    @classmethod
    def of(
        cls,
        job: Job,
        parameters: Sequence[Parameter],
        samples: Sequence[Sample],
        failed: Sequence[Trial],
        values: tuple[float, float] | None,
    ) -> "Lines":
        """`values` are the ends of the objective's axis."""
        points = [*(each.params for each in samples), *(each.params for each in failed)]
        axes = [_parameter_axis(parameter, points) for parameter in parameters]
        bands = [
            next(i for i, band in enumerate(_BANDS) if rank < band[0] * len(samples))
            for rank in range(len(samples))
        ]
        return cls(
            [*(each.trial for each in samples), *(each.name for each in failed)],
            [*axes, _objective_axis(job, samples, len(failed), values)],
            bands + [len(_BANDS)] * len(failed),
        )

    def only(self, trials: Container[str]) -> "Lines":
        rows = [row for row, trial in enumerate(self.trials) if trial in trials]
        axes = [Axis(each.label, [each.positions[row] for row in rows], each.ticks) for each in self.axes]
        return Lines([self.trials[row] for row in rows], axes, [self.bands[row] for row in rows])

    @property
    def legend(self) -> list[tuple[float, str, str]]:
        return [*_BANDS, _FAILED] if len(_BANDS) in self.bands else list(_BANDS)


def value_range(job: Job, samples: Sequence[Sample]) -> tuple[float, float] | None:
    return usual_range([sample.value for sample in samples], job) if samples else None


def by_importance(job: Job, importance: Mapping[str, float]) -> list[Parameter]:
    return sorted(job.spec.parameters, key=lambda parameter: -importance.get(parameter.name, 0))


def parallel_coordinates(
    job: Job, samples: Sequence[Sample], failed: Sequence[Trial], importance: Mapping[str, float]
) -> Json | None:
    """Plotly's own chart, whose axes filter, needs WebGL; `withoutWebGL` is the same one in plain lines."""
    if not samples and not failed:
        return None
    # The most important stands next to the objective.
    lines = Lines.of(
        job, by_importance(job, importance)[:MOST_AXES][::-1], samples, failed, value_range(job, samples)
    )
    return _filterable(lines) | {"withoutWebGL": plain_lines(lines)}


def _filterable(lines: Lines) -> Json:
    axes, bands, legend = lines.axes, lines.bands, lines.legend
    colours = [colour for _, _, colour in reversed(legend)]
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
            "cmin": 0.5 - len(legend),
            "cmax": 0.5,
            "showscale": True,
            "colorbar": {
                "tickvals": [-index for index in range(len(legend))],
                "ticktext": [name for _, name, _ in legend],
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


def plain_lines(lines: Lines, height: int = 440) -> Json:
    axes, traces = lines.axes, []
    for index, (_, name, colour) in reversed(list(enumerate(lines.legend))):
        rows = [row for row, band in enumerate(lines.bands) if band == index]
        pieces = ([(x, each.positions[row]) for x, each in enumerate(axes)] for row in rows)
        line = {"color": colour, "width": 1.3}
        traces.append(broken_line(pieces, name=name, line=line, opacity=style.fading(len(rows) // 2)))
    labels = [
        {
            "x": x,
            "y": y,
            "text": text(label),
            "showarrow": False,
            "xanchor": "right",
            "bgcolor": style.VEIL,
        }
        for x, each in enumerate(axes)
        for y, label in each.ticks.items()
    ]
    names = [text(each.label, 24) for each in axes]
    xaxis = axis(
        tickvals=list(range(len(axes))), ticktext=names, gridcolor=style.INK, range=[-0.4, len(axes) - 0.8]
    )
    return figure(traces, height, xaxis=xaxis, yaxis={"visible": False}, annotations=labels, showlegend=True)


def value_against(job: Job, parameter: Parameter, samples: Sequence[Sample], failed: Sequence[Trial]) -> Json:
    """Failed trials have no value, and stand in a strip of their own below."""
    most = _MOST_MARKS // max(5, len(job.spec.parameters))
    best = most // 5
    shown = [*samples[:best], *samples[best :: math.ceil(len(samples) / most) or 1]]
    failed = failed[:: math.ceil(len(failed) / best) or 1]
    along = _parameter_axis(parameter, [*(each.params for each in shown), *(each.params for each in failed)])

    def said(name: str, outcome: str, params: Params) -> str:
        value = text(job.ordered(params).get(parameter.name, "inactive"))
        return hover(name, [outcome, f"{text(parameter.name)} = {value}"])

    traces = [
        marks(
            [(at, each.value) for at, each in zip(along.positions, shown, strict=False)],
            [said(each.trial, f"{text(job.metric)} {number(each.value)}", each.params) for each in shown],
            {"color": style.BLUE, "size": 6, "opacity": style.fading(len(shown) // 2)},
        ),
        marks(
            [(at, 0) for at in along.positions[len(shown) :]],
            [said(each.name, f"Failed: {text(each.status.reason or '')}", each.params) for each in failed],
            {"color": style.RED, "symbol": "x", "size": 7},
            yaxis="y2",
        ),
    ]
    if (winner := job.status.best) and (at := position(parameter, winner.params)) is not None:
        traces.append(
            marks([(at, winner.value)], [said(winner.trial, "The best", winner.params)], style.STAR)
        )
    yaxis = style.objective_axis(job, [each.value for each in samples]) if samples else axis(visible=False)
    xaxis = axis(
        text(parameter.name, 32),
        tickvals=list(along.ticks),
        ticktext=[text(label) for label in along.ticks.values()],
        range=[min(0, *along.ticks) - 0.06, 1.06],
        anchor="y2" if failed else "y",
    )
    return figure(
        traces,
        260,
        xaxis=xaxis,
        yaxis=yaxis | {"title": {"text": text(job.metric, 24)}, "domain": [0.14 if failed else 0, 1]},
        yaxis2=axis(
            domain=[0, 0.1], tickvals=[0], ticktext=["failed"], visible=bool(failed), fixedrange=True
        ),
        showlegend=False,
        margin={"l": 50, "r": 10, "t": 10, "b": 45},
    )


def _parameter_axis(parameter: Parameter, points: Sequence[Params]) -> Axis:
    found = [position(parameter, params) for params in points]
    if parameter.values:
        marked = parameter.values[:: math.ceil(len(parameter.values) / _MOST_TICKS)]
    else:
        marked = list(_round_values(parameter))
    ticks = {
        position(parameter, {parameter.name: value}) or 0: style.shortened(value, 16) for value in marked
    }
    if None in found:
        ticks[APART] = "inactive"
    return Axis(parameter.name, [APART if at is None else round(at, 4) for at in found], ticks)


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


def _objective_axis(
    job: Job, samples: Sequence[Sample], failed: int, values: tuple[float, float] | None
) -> Axis:
    apart = {APART: "failed"} if failed else {}
    if values is None:
        return Axis(job.metric, [APART] * failed, apart)
    low, high = values
    positions = [round(min(1, max(0, share(sample.value, low, high))), 4) for sample in samples]
    ticks = (
        {i / 4: number(low + (high - low) * i / 4, 4) for i in range(5)} if high > low else {0.5: number(low)}
    )
    return Axis(job.metric, positions + [APART] * failed, ticks | apart)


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
