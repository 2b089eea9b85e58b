"""How far a job is, and how long it may still take."""

import math
from collections import Counter
from collections.abc import Collection, Iterable

from trialyard.api.status import JobPhase, TrialPhase
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.results.job import Job, Trial

# Below this share of the work, an estimate is mostly the time that pods took to start.
_LEAST_TO_GO_BY = 0.02


def latest_run(job: Job, now: float) -> tuple[float, float]:
    """Its start and its end, which is now unless the job has ended or is suspended."""
    status = job.status
    suspended = next(
        (each.last_transition_time for each in job.true_conditions if each.type == "Suspended"), None
    )
    end = status.completion_time if job.ended else suspended
    start = epoch(status.start_time) if status.start_time else job.created
    return start, max(start, epoch(end) if end else now)


def gaps(job: Job) -> list[tuple[float, float]]:
    """From the end of each earlier run to the start of the next. That time counts nowhere."""
    runs = job.status.earlier_runs
    starts = [*(epoch(run.start_time) for run in runs[1:]), latest_run(job, 0)[0]]
    return [(epoch(run.completion_time), start) for run, start in zip(runs, starts, strict=False)]


def elapsed(job: Job, now: float) -> float:
    start, end = latest_run(job, now)
    earlier = (epoch(run.completion_time) - epoch(run.start_time) for run in job.status.earlier_runs)
    return end - start + sum(earlier)


def _work_done(job: Job, trial: Trial) -> float:
    status, asha = trial.status, job.spec.scheduler.asha
    # Under promotion, most paused trials never run again.
    if status.phase.ended or (status.phase == TrialPhase.PAUSED and asha and asha.promotion):
        return 1
    return min(1, max(0, status.step or 0) / job.spec.max_steps) if job.spec.max_steps else 0


def _trials_done(job: Job, trials: Iterable[Trial]) -> float:
    return job.status.done + sum(_work_done(job, trial) for trial in trials if not trial.status.phase.ended)


def _steps(job: Job, trials: Collection[Trial]) -> tuple[float, float] | None:
    """Those trained and those to come, where trials are no measure: under a budget of steps, or `confirm`."""
    spec, status, confirmation = job.spec, job.status, job.status.confirmation
    searched = sum(trial.status.total_steps or 0 for trial in trials if not trial.is_rerun)
    searched = max(searched, status.total_steps or 0)
    if not (searched and (spec.max_total_steps or (spec.confirm and status.total))):
        return None
    points = confirmation.points if confirmation else []
    length = spec.max_steps or (status.best and status.best.step) or 1
    planned = (len(points) or spec.confirm.top) * spec.confirm.seeds if spec.confirm else 0
    ended = sum(len(point.reruns) for point in points)
    running = [trial for trial in trials if trial.is_rerun and not trial.status.phase.ended]
    rerun = ended + sum(_work_done(job, trial) for trial in running)

    ends = [spec.max_total_steps] if spec.max_total_steps else []
    done = _trials_done(job, trials) - rerun
    if status.total and done > 0:
        ends.append(round(searched / done * (status.total - planned)))
    end = searched if confirmation and confirmation.reason else min(ends, default=searched)
    return searched + rerun * length, max(0, end - searched) + max(0, planned - rerun) * length


def fraction_done(job: Job, trials: Collection[Trial]) -> float:
    if steps := _steps(job, trials):
        return steps[0] / sum(steps)
    return min(1, _trials_done(job, trials) / job.status.total) if job.status.total else 0


def seconds_left(job: Job, trials: Collection[Trial], now: float) -> float | None:
    """At the pace so far. None while there is no pace to go by."""
    status, timeout = job.status, job.spec.timeout
    if status.phase != JobPhase.RUNNING or not status.start_time:
        return None
    spent = max(0, now - epoch(status.start_time))
    most = max(0, seconds(timeout) - spent - (status.timeout_spent or 0)) if timeout else math.inf
    if steps := _steps(job, trials):
        left = _by_steps(job, trials, now, *steps)
    elif status.total:
        left = _by_trials(job, trials, spent)
    else:
        return most if timeout and not job.spec.max_total_steps else None
    return None if left is None else min(left, most)


def _by_steps(job: Job, trials: Collection[Trial], now: float, done: float, to_come: float) -> float | None:
    if done <= _LEAST_TO_GO_BY * (done + to_come) or not to_come:
        return None
    # The last steps are those of one trial, however many ran at once before.
    own_pace = sum(each.seconds_run(now) for each in trials) / done
    running = (each.status.step or 0 for each in trials if each.status.phase == TrialPhase.RUNNING)
    alone = min(to_come, (job.spec.max_steps or 0) - min(running, default=0))
    return max(elapsed(job, now) / done * to_come, own_pace * alone)


def _by_trials(job: Job, trials: Collection[Trial], spent: float) -> float | None:
    since, total = job.status.start_time or "", job.status.total or 0
    # Stamps sort as text, and a reopened job's earlier trials say nothing of this run's pace.
    earlier = sum(1 for trial in trials if (trial.status.completion_time or since) < since)
    done = _trials_done(job, trials)
    if done - earlier <= _LEAST_TO_GO_BY * (total - earlier) or done >= total:
        return None
    return spent * (total - done) / (done - earlier)


def trials_per_node(trials: Iterable[Trial]) -> Counter[str]:
    running = (trial for trial in trials if trial.status.phase == TrialPhase.RUNNING)
    return Counter(node for trial in running for node in set(trial.status.nodes))
