"""Several jobs side by side in one page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle

from trialyard.api.base import Json
from trialyard.results import summary
from trialyard.results.analysis import progress, timeline
from trialyard.results.analysis.ranges import range_advice
from trialyard.results.analysis.spending import trained
from trialyard.results.job import Job, Trial
from trialyard.results.report import style
from trialyard.results.report.document import Section, document
from trialyard.results.report.style import axis, figure, scatter, text

Jobs = Sequence[tuple[Job, Sequence[Trial]]]
_Line = list[tuple[float, float | None]]

_COLOURS = (style.BLUE, style.ORANGE, style.GREEN, style.PINK, style.SKY, style.RED, style.GREY)


def render_comparison(jobs: Jobs, now: float) -> str:
    """Jobs share a chart only where they have the same metric and mode."""
    alike = defaultdict(list)
    for (job, trials), colour in zip(jobs, cycle(_COLOURS)):
        alike[job.metric, job.spec.objective.mode].append((job, trials, colour))
    sections = [
        section
        for index, group in enumerate(alike.values())
        for section in _sections(group, f"-{index + 1}" if index else "", now)
    ]
    columns = [
        {
            "job": job,
            "counts": summary.counts(job),
            "elapsed": progress.elapsed(job, now),
            "steps": job.status.total_steps or sum(map(trained, trials)),
            "space": {parameter.name: parameter for parameter in job.spec.parameters},
            "notes": [*range_advice(job, trials), *(text for _, text in summary.caveats(job))],
        }
        for job, trials in jobs
    ]
    names = list(dict.fromkeys(name for job, _ in jobs for name in job.parameter_names))
    return document("comparison.html", sections, now, columns=columns, names=names, mixed=len(alike) > 1)


def _sections(
    group: Sequence[tuple[Job, Sequence[Trial], str]], suffix: str, now: float
) -> Iterator[Section]:
    by_steps, by_time, curves = zip(*(_lines(job, trials, now) for job, trials, _ in group), strict=True)
    unit, time_title = style.time_unit(max((line[-1][0] for line in by_time if line), default=0))
    by_time = tuple([(seconds / unit, value) for seconds, value in line] for line in by_time)
    metric = group[0][0].metric

    def chart(lines: Sequence[_Line], title: str, shape: str) -> list[Json]:
        traces = [
            scatter(
                points,
                mode="lines" if len(points) > 2 else "lines+markers",
                name=job.name,
                line={"color": colour, "width": 2.5, "shape": shape},
            )
            for (job, _, colour), points in zip(group, lines, strict=True)
            if points
        ]
        xaxis = axis(title, rangemode="tozero")
        return [figure(traces, xaxis=xaxis, yaxis=axis(text(metric)), showlegend=True)] if traces else []

    caption = "A trial's steps count once it has ended."
    yield Section(
        f"by-steps{suffix}", f"Best {metric} by steps", caption, chart(by_steps, "steps in all", "hv")
    )
    caption = "Each job's time counts from its creation."
    yield Section(f"by-time{suffix}", f"Best {metric} over time", caption, chart(by_time, time_title, "hv"))
    caption = "The learning curve of each job's best trial."
    yield Section(f"winners{suffix}", "The best trials", caption, chart(curves, "step", "linear"))


def _lines(job: Job, trials: Sequence[Trial], now: float) -> tuple[_Line, _Line, _Line]:
    """The best value so far by steps spent and by seconds, and the best trial's curve."""
    trials = [trial for trial in trials if not trial.confirms]
    in_order = sorted(trials, key=lambda trial: (trial.status.completion_time or "~", trial.number))
    totals = list(accumulate(map(trained, in_order)))
    spent = {trial.name: total for trial, total in zip(in_order, totals, strict=True)}
    results = timeline.results_over_time(job, trials, now)
    if not results:
        return [], [], []
    counted = [
        timeline.Result(spent[trial.name], trial.name, value) for trial, value in job.with_values(in_order)
    ]

    def best_so_far(seen: Sequence[timeline.Result], end: float) -> _Line:
        line: _Line = [(each.seconds, each.value) for each in timeline.records(job, seen)]
        return [*line, (end, line[-1][1])]

    best = [trial for trial in trials if job.status.best and trial.name == job.status.best.trial]
    curve: _Line = [(point.step, point.value) for trial in best for point in trial.status.history]
    return best_so_far(counted, totals[-1]), best_so_far(results, results[-1].seconds), curve
