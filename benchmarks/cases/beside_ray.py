"""The cases in which Ray Tune runs the same trial function."""

from dataclasses import replace
from statistics import median

from benchmarks.programs.trial import Call, Work
from benchmarks.rig import Options, require
from benchmarks.table import SANDBOX, Row, Target, number
from benchmarks.tuners import RAY, Run, blocks, gaps, on_ray, on_trialyard, start_up, successive


def gap(options: Options) -> list[Row]:
    """The gap between one 1 s trial and the next in a warm pod."""
    work = Work(trials=options.size(96, 32), steps=1, step_seconds=1)
    turns = range(options.size(3, 1))
    pairs = [(on_trialyard(options, f"gap-{turn + 1}", work), on_ray(work)) for turn in turns]
    ours, rays = (sorted(runs, key=_median_gap) for runs in zip(*pairs, strict=True))
    middle, best = ours[len(ours) // 2], rays[0]
    return [
        Row(
            "gap between 1 s trials in a warm pod, 8 at a time",
            SANDBOX,
            "ms",
            _median_gap(middle),
            _median_gap(best),
            f"{RAY}'s best of {len(rays)}",
            Target(1.25),
            note="runs: " + ", ".join(number(_median_gap(run)) for run in ours),
        ),
        start_up("warm pods", middle, best),
    ]


def _median_gap(run: Run) -> float:
    return median(gaps(run.calls))


def reports(options: Options) -> list[Row]:
    """Reports a second from 8 trials."""
    work = Work(trials=8, steps=options.size(10_000, 1000), longest_seconds=options.size(10, 2))
    runs = on_trialyard(options, "reports", work), on_ray(work)
    rates = [run.reports / (run.heard_at - run.first_step) for run in runs]
    return [
        Row("reports heard from 8 trials", SANDBOX, "a second", *rates, RAY, Target(20, at_least=True)),
        start_up("reports", *runs),
    ]


def blocking(options: Options) -> list[Row]:
    """The time that `report` blocks."""
    work = Work(options.size(24, 8), steps=options.size(32, 16), step_seconds=0.1, rule="asha", tied=True)
    runs = on_trialyard(options, "blocking", work), on_ray(work)
    between = [step for step in range(1, work.steps) if step not in work.rungs]

    def row(case: str, steps: list[int], bound: float) -> Row:
        medians = [median(blocks(run.calls, steps)) for run in runs]
        return Row(f"`report` blocks, {case}", SANDBOX, "ms", *medians, RAY, Target(bound))

    return [row("no decision due", between, 0.05), row("a decision to go on", work.rungs, 0.5)]


def asha(options: Options) -> list[Row]:
    """The share of the pods' time that is not training, under ASHA with TPE."""
    work = Work(options.size(200, 40), options.size(32, 16), step_seconds=0.1, rule="asha", search="tpe")
    ours = [on_trialyard(options, f"asha-{turn + 1}", work) for turn in range(options.size(3, 1))]
    rays = [on_ray(replace(work, ray_draws_ahead=ahead)) for ahead in options.size((True, False), (True,))]
    for run in ours + rays:
        require(any(len(call.steps) < work.steps for call in run.calls), "a tuner stopped no trial")

    def lost(run: Run) -> float:
        return _percent_lost(run.calls, work.at_once)

    middle, best = sorted(ours, key=lost)[len(ours) // 2], min(rays, key=lost)
    return [
        Row(
            "ASHA with TPE, 8 warm pods, steps of 0.1 s: time outside the steps",
            SANDBOX,
            "%",
            lost(middle),
            lost(best),
            f"{RAY} with Optuna's search, best of {len(rays)} ({_steps_a_trial(best)})",
            Target(0.75),
            note=f"{_steps_a_trial(middle)}; runs: " + ", ".join(number(lost(run)) for run in ours),
        )
    ]


def _percent_lost(calls: list[Call], pods: int) -> float:
    """From when all pods have begun to train until the last trial begins, so that each has work to do."""
    first_steps: dict[int, float] = {}
    for call in calls:
        if call.steps:
            first_steps.setdefault(call.pid, call.steps[0].began)
    start, end = sorted(first_steps.values())[pods - 1], max(call.began for call in calls)
    require(start < end, "the last trial began before all pods trained")
    steps = (step for call in calls for step in call.steps)
    trained = sum(max(0, min(step.worked, end) - max(step.began, start)) for step in steps)
    return 100 * (1 - trained / (pods * (end - start)))


def _steps_a_trial(run: Run) -> str:
    return f"{number(run.reports / len(run.calls))} steps a trial"


def pbt(options: Options) -> list[Row]:
    """The time that PBT loses to an exploit."""
    work = Work(trials=8, steps=options.size(20, 8), step_seconds=0.25, rule="pbt")
    runs = ours, rays = on_trialyard(options, "pbt", work), on_ray(work)
    lost = [_exploit_losses(run) for run in runs]
    require(all(lost), "a tuner made no exploit")
    span = "PBT, first step to last"
    most_steps = max(
        sum(len(call.steps) for call in ours.calls if call.name == name)
        for name in {call.name for call in ours.calls}
    )
    return [
        Row(
            f"PBT of 8 members, {work.steps} steps of 0.25 s: time lost to an exploit",
            SANDBOX,
            "ms",
            *map(median, lost),
            f"{RAY} ({len(lost[1])} exploits)",
            Target(0.1),
            note=f"{len(lost[0])} exploits",
        ),
        Row(
            span,
            SANDBOX,
            "s",
            _span(ours),
            work.steps * work.step_seconds,
            "the steps' own time",
            Target(1.2),
            note=f"the busiest member trained {most_steps} steps",
        ),
        Row(span, SANDBOX, "s", _span(ours), _span(rays), RAY),
        start_up("PBT", *runs),
    ]


def _exploit_losses(run: Run) -> list[float]:
    """Milliseconds from a member's last step before an exploit to its first step after."""
    pairs = successive([call for call in run.calls if call.steps], lambda call: call.name)
    return [1000 * (new.steps[0].began - old.steps[-1].worked) for old, new in pairs if new.exploited]


def _span(run: Run) -> float:
    return max(step.worked for call in run.calls for step in call.steps) - run.first_step
