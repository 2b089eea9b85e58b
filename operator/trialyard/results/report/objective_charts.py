"""Charts of the objective: by step, over time, and from the first rung to later ones."""

import math
from collections.abc import Sequence

from trialyard.api.base import Json
from trialyard.api.status import Point, TrialPhase
from trialyard.results.analysis.early_stopping import RungPrediction
from trialyard.results.analysis.timeline import Result, records
from trialyard.results.job import Job, Trial
from trialyard.results.report import style
from trialyard.results.report.style import axis, broken_line, figure, hover, marks, scatter, text
from trialyard.results.text import number

_POINTS_DRAWN = 100_000
_BREAKS = "Breaks a constraint"
_END_SYMBOLS = {TrialPhase.STOPPED: "x", TrialPhase.FAILED: "x", _BREAKS: "circle-open"}


def learning_curves(job: Job, trials: Sequence[Trial]) -> Json | None:
    drawn = [trial for trial in trials if any(point.value is not None for point in trial.status.history)]
    if not drawn:
        return None
    crowded = sum(len(trial.status.history) for trial in drawn) > _POINTS_DRAWN
    budget = max(12, _POINTS_DRAWN // len(drawn)) if crowded else _POINTS_DRAWN
    traces = []
    kinds = [_BREAKS if job.breaches(trial) else trial.status.phase for trial in drawn]
    colours: list[tuple[str, str]] = [(_BREAKS, style.RED), *style.PHASE_COLOURS.items()]
    for kind, colour in colours:
        if group := [trial for trial, own in zip(drawn, kinds, strict=True) if own == kind]:
            curves = (_curve(trial.status.history, budget) for trial in group)
            line = {"color": colour, "width": 1.3, "dash": "dot" if kind == _BREAKS else "solid"}
            traces.append(
                broken_line(
                    curves, line=line, opacity=style.fading(len(group)), legendgroup=kind, showlegend=False
                )
            )
            marker = {"color": colour, "symbol": _END_SYMBOLS.get(kind, "circle"), "size": 7}
            traces.append(_ends(job, group, marker, name=f"{kind} ({len(group):,})", legendgroup=kind))
    if replaced := [(trial, exploit) for trial in drawn for exploit in trial.status.lineage]:
        points = [(exploit.left_at or exploit.step, exploit.left_value) for _, exploit in replaced]
        hovers = [
            hover(trial.name, [f"replaced by a copy of {exploit.donor}"]) for trial, exploit in replaced
        ]
        traces.append(marks(points, hovers, {"color": style.RED, "symbol": "x", "size": 7}, name="Replaced"))
    for best in (trial for trial in drawn if job.status.best and trial.name == job.status.best.trial):
        line = {"color": style.BEST, "width": 3}
        traces.append(
            broken_line(
                [_curve(best.status.history, _POINTS_DRAWN)],
                line=line,
                name="Best member" if job.spec.scheduler.pbt else "Best",
                legendgroup="best",
            )
        )
        traces.append(_ends(job, [best], style.STAR, legendgroup="best", showlegend=False))
    values = [point.value for trial in drawn for point in trial.status.history if point.value is not None]
    chart = figure(traces, xaxis=axis("step"), yaxis=style.objective_axis(job, values))
    return chart | {"allowLog": min(values) > 0}


def _curve(history: Sequence[Point], budget: int) -> list[tuple[float, float | None]]:
    stride = math.ceil(len(history) / budget)
    return [(point.step, point.value) for point in (*history[:-1:stride], history[-1])]


def _ends(job: Job, trials: Sequence[Trial], marker: Json, **more: object) -> Json:
    last = [next(p for p in reversed(trial.status.history) if p.value is not None) for trial in trials]
    hovers = [style.trial_hover(job, trial) for trial in trials]
    names = [trial.name for trial in trials]
    return marks([(point.step, point.value) for point in last], hovers, marker, customdata=names, **more)


def best_over_time(job: Job, results: Sequence[Result]) -> Json | None:
    if not results:
        return None
    unit, title = style.time_unit(results[-1].seconds)
    best = [(result.seconds / unit, result.value) for result in records(job, results)]
    best.append((results[-1].seconds / unit, best[-1][1]))
    traces = [
        marks(
            [(result.seconds / unit, result.value) for result in results],
            [hover(result.trial, [f"{text(job.metric)} {number(result.value)}"]) for result in results],
            {"color": style.BLUE, "size": 6, "opacity": style.fading(len(results))},
            name="A trial's value",
        ),
        scatter(
            best,
            mode="lines",
            line={"color": style.BEST, "width": 3, "shape": "hv"},
            name="Best so far",
            hoverinfo="y",
        ),
    ]
    values = [result.value for result in results]
    chart = figure(traces, xaxis=axis(title, rangemode="tozero"), yaxis=style.objective_axis(job, values))
    return chart | {"allowLog": min(values) > 0}


def first_rung(job: Job, prediction: RungPrediction) -> Json:
    colours = (style.SKY, style.BLUE, style.GREEN, style.ORANGE, style.PINK, style.RED)
    traces = [
        marks(
            list(zip(comparison.first, comparison.later, strict=True)),
            [hover(name, []) for name in comparison.trials],
            {
                "color": colours[index % len(colours)],
                "size": 7,
                "opacity": style.fading(len(comparison.trials)),
            },
            name=f"step {comparison.step:g}: {comparison.correlation:.2f} (n={len(comparison.trials):,})",
        )
        for index, comparison in enumerate(prediction.comparisons)
    ]
    first = style.objective_axis(job, [value for each in prediction.comparisons for value in each.first])
    later = style.objective_axis(job, [value for each in prediction.comparisons for value in each.later])
    first["title"]["text"] += f" at step {number(prediction.first_step)}"
    later["title"]["text"] += " later"
    return figure(traces, xaxis=first, yaxis=later, showlegend=True)
