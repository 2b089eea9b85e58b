"""How far a job is, and how long it may still take."""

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


def fraction_done(job: Job, trials: Iterable[Trial]) -> float:
    if not job.status.total:
        return 0
    unfinished = sum(_work_done(job, trial) for trial in trials if not trial.status.phase.ended)
    return min(1, (job.status.done + unfinished) / job.status.total)


def seconds_left(job: Job, trials: Collection[Trial], now: float) -> float | None:
    """At the pace since the job last started. None while there is no pace to go by."""
    status = job.status
    if status.phase != JobPhase.RUNNING or not status.total or not status.start_time:
        return None
    since = status.start_time
    # Stamps sort as text, and a reopened job's earlier trials say nothing of this run's pace.
    earlier = sum(1 for trial in trials if (trial.status.completion_time or since) < since)
    done = fraction_done(job, trials) * status.total
    if done - earlier <= _LEAST_TO_GO_BY * (status.total - earlier) or done >= status.total:
        return None
    spent = max(0, now - epoch(since))
    left = spent * (status.total - done) / (done - earlier)
    return min(left, max(0, seconds(job.spec.timeout) - spent)) if job.spec.timeout else left


def trials_per_node(trials: Iterable[Trial]) -> Counter[str]:
    running = (trial for trial in trials if trial.status.phase == TrialPhase.RUNNING)
    return Counter(node for trial in running for node in set(trial.status.nodes))
