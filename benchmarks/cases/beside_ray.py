"""The cases in which Ray Tune runs the same trial function."""

from statistics import median

from benchmarks.programs.trial import Work
from benchmarks.rig import Options, require
from benchmarks.status_write import bare_writes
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
            Target(0.5),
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

    decision = row("a decision due", work.rungs, 0.5)
    write, plain = bare_writes(work, options.size(200, 20))
    return [
        row("no decision due", between, 0.05),
        decision,
        Row(decision.case, SANDBOX, "ms", decision.ours, write, "a bare client's status write"),
        Row("that write", SANDBOX, "ms", write, plain, "with no schema and no managedFields"),
    ]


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
            Target(0.05),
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
