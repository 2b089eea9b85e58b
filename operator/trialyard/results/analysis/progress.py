"""How far a job is, and how long it may still take."""

from collections import Counter
from collections.abc import Collection, Iterable

from trialyard.api.status import JobPhase, TrialPhase
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.results.job import Job, Trial

# Below this share of the work, an estimate is mostly the time that pods took to start.
_LEAST_TO_GO_BY = 0.02


def elapsed(job: Job, now: float) -> float:
    status = job.status
    end = epoch(status.completion_time) if status.completion_time and job.ended else now
    return max(0, end - (epoch(status.start_time) if status.start_time else job.created))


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
    spent = elapsed(job, now)
    left = spent * (status.total - done) / (done - earlier)
    return min(left, max(0, seconds(job.spec.timeout) - spent)) if job.spec.timeout else left


def trials_per_node(trials: Iterable[Trial]) -> Counter[str]:
    running = (trial for trial in trials if trial.status.phase == TrialPhase.RUNNING)
    return Counter(node for trial in running for node in set(trial.status.nodes))
