"""Charts of what happened to the trials: PBT's family tree, and the timeline on the nodes."""

import math
from collections.abc import Sequence

from trialyard.api.base import Json
from trialyard.results.analysis.lineage import Schedule, segments_of
from trialyard.results.analysis.samples import usual_range
from trialyard.results.analysis.timeline import NodeAttempt, Series, Timeline
from trialyard.results.job import Job, Trial
from trialyard.results.report import style
from trialyard.results.report.style import axis, broken_line, figure, hover, marks, scatter, text
from trialyard.results.text import duration, number

_MOST_LABELS = 40
_COUNTS_HEIGHT = 130


def family_tree(job: Job, trials: Sequence[Trial], schedule: Schedule | None) -> Json | None:
    row = {trial.name: position for position, trial in enumerate(trials)}
    segments = [segment for trial in trials for segment in segments_of(trial)]
    ends = [(segment, segment.value) for segment in segments if segment.value is not None]
    if not ends:
        return None
    # A branch leaves its donor at the checkpoint's step, and leans so that branches of one step stay apart.
    lean = job.spec.scheduler.pbt.interval * 0.3 if job.spec.scheduler.pbt else 0

    def foot(start: float, end: float, donor: str | None) -> float:
        return start + min(lean, (end - start) / 2) if donor else start

    lives = ([(foot(s.start, s.end, s.donor), row[s.trial]), (s.end, row[s.trial])] for s in segments)
    branches = (
        [(s.start, row[s.donor]), (foot(s.start, s.end, s.donor), row[s.trial])]
        for s in segments
        if s.donor in row
    )
    faded = style.fading(len(segments) // 4)
    traces = [
        broken_line(
            lives, name="Training", line={"color": style.GREY, "width": 3 if len(trials) < 60 else 1}
        ),
        broken_line(
            branches, name="Copied from a donor", line={"color": style.SKY, "width": 1.3}, opacity=faded
        ),
    ]
    if schedule:
        path = [
            (step, row[s.trial]) for s in schedule.segments for step in (foot(s.start, s.end, s.donor), s.end)
        ]
        traces.append(
            broken_line([path], name="The winner's weights", line={"color": style.BEST, "width": 4})
        )
    low, high = usual_range([value for _, value in ends], job)
    marker = {
        "color": [value for _, value in ends],
        "cmin": low,
        "cmax": high,
        "colorscale": "Viridis",
        "reversescale": job.spec.objective.mode == "min",
        "size": 11 if len(trials) < 60 else 5,
        "line": {"color": style.INK, "width": 0.5},
        "colorbar": {"title": {"text": text(job.metric, 20)}, "thickness": 10, "outlinewidth": 0},
    }
    hovers = [
        hover(
            s.trial,
            [
                f"{text(job.metric)} {number(value)} at step {number(s.end)}",
                *style.parameter_lines(job, s.params),
            ],
        )
        for s, value in ends
    ]
    traces.append(marks([(s.end, row[s.trial]) for s, _ in ends], hovers, marker, showlegend=False))
    labelled = trials[:: math.ceil(len(trials) / _MOST_LABELS)]
    yaxis = axis(
        "member",
        tickvals=[row[trial.name] for trial in labelled],
        ticktext=[str(trial.number) for trial in labelled],
        autorange="reversed",
        showgrid=False,
    )
    return figure(traces, min(900, 160 + 26 * len(trials)), xaxis=axis("step"), yaxis=yaxis)


def node_timeline(job: Job, timeline: Timeline) -> Json | None:
    if not timeline.lanes:
        return None
    unit, title = style.time_unit(timeline.end)
    placed: list[tuple[float, NodeAttempt]] = []
    bands: list[tuple[str, float, float]] = []
    top = 0.0
    for node, lanes in timeline.lanes.items():
        placed += [(top + lane + 0.5, attempt) for lane, attempts in enumerate(lanes) for attempt in attempts]
        bands.append((node, top, top + len(lanes)))
        top += len(lanes) + 0.5

    idle = [(0, timeline.end / unit, start, end) for _, start, end in bands]
    traces = [_boxes(idle, style.IDLE, name="Idle room")]
    starting = [(attempt.placed / unit, attempt.started / unit, y - 0.4, y + 0.4) for y, attempt in placed]
    traces.append(_boxes(starting, style.ORANGE, name="Starting"))
    for phase, colour in style.PHASE_COLOURS.items():
        if attempts := [(y, attempt) for y, attempt in placed if attempt.trial.status.phase == phase]:
            boxes = [
                (attempt.started / unit, attempt.ended / unit, y - 0.4, y + 0.4) for y, attempt in attempts
            ]
            traces.append(_boxes(boxes, colour, name=phase.value, outline=0.5 if len(placed) < 1000 else 0))
    middles = [((attempt.started + attempt.ended) / 2 / unit, y) for y, attempt in placed]
    traces.append(
        marks(middles, [_attempt_hover(attempt) for _, attempt in placed], {"opacity": 0}, showlegend=False)
    )
    traces += _counts(job, timeline, unit)

    lanes_height = min(700, max(120, int(top * 20)))
    split = lanes_height / (lanes_height + _COUNTS_HEIGHT)
    named = bands[:: math.ceil(len(bands) / _MOST_LABELS)]
    return figure(
        traces,
        lanes_height + _COUNTS_HEIGHT + 100,
        xaxis=axis(title, range=[0, timeline.end / unit]),
        yaxis=axis(
            domain=[0, split - 0.04],
            range=[top - 0.25, -0.25],
            tickvals=[(start + end) / 2 for _, start, end in named],
            ticktext=[f"{text(node, 40)} " for node, _, _ in named],
            showgrid=False,
        ),
        yaxis2=axis("trials", domain=[split, 1], rangemode="tozero", anchor="x"),
        hoverdistance=60,
    )


def _boxes(boxes: Sequence[tuple[float, ...]], colour: str, name: str, outline: float = 0) -> Json:
    rounded = ([round(edge, 5) for edge in box] for box in boxes)
    corners = ([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)] for x0, x1, y0, y1 in rounded)
    line = {"color": style.PAPER, "width": outline, "simplify": False}
    return broken_line(corners, fill="toself", fillcolor=colour, line=line, name=name)


def _attempt_hover(attempt: NodeAttempt) -> str:
    starting, running = duration(attempt.started - attempt.placed), duration(attempt.ended - attempt.started)
    times = f"{starting} to start, {running} running"
    return hover(
        attempt.trial.name, [f"attempt {attempt.attempt}: {text(attempt.reason or 'not ended')}", times]
    )


def _counts(job: Job, timeline: Timeline, unit: float) -> list[Json]:
    def steps(series: Series, name: str, **line: object) -> Json:
        points = [(seconds / unit, count) for seconds, count in (*series, (timeline.end, series[-1][1]))]
        return scatter(
            points,
            mode="lines",
            yaxis="y2",
            name=name,
            hoverinfo="y+name",
            line={"shape": "hv", "width": 1.5, **line},
        )

    traces = [
        steps(timeline.waiting, "Waiting for room", color=style.RED),
        steps(timeline.running, "Running at once", color=style.INK),
    ]
    if fits := job.status.fits_at_once:
        traces.append(steps([(0, fits)], "Room in the pool", color=style.GREY, dash="dot"))
    return traces
