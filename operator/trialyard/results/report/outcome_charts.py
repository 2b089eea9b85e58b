"""Charts of how a job came out: the confirmed means, the front, and where the steps went."""

from collections.abc import Sequence

from trialyard.api.base import Json
from trialyard.model.ranking import result_of
from trialyard.results.analysis.spending import Spent, Use
from trialyard.results.job import Job, Trial
from trialyard.results.report import style
from trialyard.results.report.style import axis, figure, hover, marks, text
from trialyard.results.text import number, plural

_MOST_MARKS = 2000
_USE_COLOURS = {
    Use.BEST: style.BEST,
    Use.FINISHED: style.BLUE,
    Use.STOPPED: style.GREY,
    Use.UNFINISHED: style.GREEN,
    Use.FAILED: style.RED,
    Use.CONFIRMING: style.PINK,
    Use.OTHER: style.SKY,
    Use.LEFT: style.FAINT,
}


def spending_bars(spent: Sequence[Spent]) -> Json:
    total = sum(each.steps for each in spent)
    labels = [
        f"{number(each.steps)} ({each.steps / total:.0%})"
        + (f" in {plural(each.trials, 'trial')}" if each.trials > 1 else "")
        for each in spent
    ]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [each.steps for each in spent],
        "y": [f"{each.use} " for each in spent],
        "text": labels,
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [_USE_COLOURS[each.use] for each in spent]},
        "hoverinfo": "skip",
    }
    xaxis = axis("steps", range=[0, max(each.steps for each in spent) * 1.6])
    yaxis = axis(autorange="reversed", showgrid=False)
    return figure([trace], 80 + 36 * len(spent), xaxis=xaxis, yaxis=yaxis, margin={"t": 10, "r": 20, "b": 50})


def confirmed_means(job: Job) -> Json | None:
    recorded = {each.trial: each for each in (job.status.best, *job.status.top) if each}
    points = [(each, each.confirmed) for each in recorded.values() if each.confirmed]
    if not points:
        return None
    row = {best.trial: index for index, (best, _) in enumerate(points)}
    # A rerun may stand for its point.
    found = [(point, row[name]) for name in row if (point := job.confirmed_point(name))]
    runs = [(each.value, at) for point, at in found for each in point.reruns if each.value is not None]
    traces = [
        marks(
            runs,
            [number(value) for value, _ in runs],
            {"color": style.GREY, "size": 7},
            name="One seed",
        ),
        marks(
            [(point.value, at) for point, at in found],
            [hover(point.trial, [f"{text(job.metric)} {number(point.value)}"]) for point, _ in found],
            {"color": style.INK, "symbol": "diamond-open", "size": 9},
            name="In the search",
        ),
        marks(
            [(confirmed.mean, row[best.trial]) for best, confirmed in points],
            [
                hover(
                    best.trial,
                    [
                        f"{number(each.mean)} ± {number(each.stddev, 2)} over {plural(each.seeds, 'seed')}",
                        *style.parameter_lines(job, best.params),
                    ],
                )
                for best, each in points
            ],
            {"color": [style.BEST] + [style.BLUE] * (len(points) - 1), "size": 12},
            error_x={"array": [each.stddev or 0 for _, each in points], "color": style.INK, "thickness": 1.5},
            name="Mean",
        ),
    ]
    yaxis = axis(
        tickvals=list(row.values()), ticktext=[f"{name} " for name in row], range=[len(row) - 0.5, -0.5]
    )
    return figure(traces, 110 + 50 * len(points), xaxis=axis(text(job.metric)), yaxis=yaxis)


def fronts(job: Job, trials: Sequence[Trial]) -> list[Json]:
    """The objective against each of the others."""
    if not job.status.front:
        return []
    on_front = {each.trial for each in job.status.front}
    beaten = [(t, value) for t, value in job.with_values(trials) if t.name not in on_front and not t.confirms]
    beaten = beaten[:: len(beaten) // _MOST_MARKS + 1]
    figures = []
    for other in job.spec.objective.others:
        rest = [(t, x, y) for t, y in beaten if (x := _metric(t, other.metric)) is not None]
        front = sorted(job.status.front, key=lambda each: each.values[other.metric])
        traces = [
            marks(
                [(x, y) for _, x, y in rest],
                [style.trial_hover(job, trial) for trial, _, _ in rest],
                {"color": style.GREY, "size": 6, "opacity": style.fading(len(rest))},
                name="Other trials",
            ),
            marks(
                [(each.values[other.metric], each.values[job.metric]) for each in front],
                [hover(each.trial, style.parameter_lines(job, each.params)) for each in front],
                {"color": style.BEST, "size": 10, "line": {"color": style.INK, "width": 1}},
                name="The front",
            ),
        ]
        better = "higher" if other.mode == "max" else "lower"
        xaxis = axis(f"{text(other.metric)} ({better} is better)")
        figures.append(figure(traces, 320, xaxis=xaxis, yaxis=axis(text(job.metric))))
    return figures


def _metric(trial: Trial, name: str) -> float | None:
    result = result_of(trial.status)
    return ((result and result.metrics) or trial.status.metrics).get(name)
