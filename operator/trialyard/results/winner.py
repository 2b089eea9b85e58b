"""How far to trust the winner: its confirmed mean, its runner-up, and the jobs that it learned from."""

import math
from collections.abc import Iterator

from trialyard.api.status import Best, Confirmed
from trialyard.results.job import Job
from trialyard.results.text import number, plural

_STANDARD_ERRORS = 2


def confirmed_text(confirmed: Confirmed) -> str:
    spread = "" if confirmed.stddev is None else f" ± {number(confirmed.stddev, 2)}"
    failed = f", and {confirmed.failed} failed" if confirmed.failed else ""
    return f"{number(confirmed.mean, 6)}{spread} over {plural(confirmed.seeds, 'seed')}{failed}"


def within_noise(job: Job) -> Best | None:
    """The runner-up, if its mean is within two standard errors of the winner's."""
    best = job.status.best
    second = next(
        (each for each in job.status.top if each.confirmed and best and each.trial != best.trial), None
    )
    if not (best and best.confirmed and second and second.confirmed):
        return None
    ours, theirs = best.confirmed, second.confirmed
    if ours.failed != theirs.failed or ours.stddev is None or theirs.stddev is None:
        return None
    error = math.hypot(ours.stddev / math.sqrt(ours.seeds), theirs.stddev / math.sqrt(theirs.seeds))
    return second if abs(ours.mean - theirs.mean) <= _STANDARD_ERRORS * error else None


def earlier_best(job: Job) -> tuple[str, Best] | None:
    """The `learnFrom` job whose best is better than this job's, and that best."""
    ours, earlier = job.status.best, job.status.learned.jobs if job.status.learned else []
    better = [(each.name, each.best) for each in earlier if each.best and _beats(job, each.best, ours)]
    return min(better, key=lambda pair: job.cost(_value(pair[1])), default=None)


def better_earlier(job: Job) -> str | None:
    if (found := earlier_best(job)) is None:
        return None
    name, best = found
    value = confirmed_text(best.confirmed) if best.confirmed else number(best.value, 6)
    return f"{best.trial} of the earlier job {name} is better, with {job.metric} = {value}"


def notes(job: Job) -> Iterator[tuple[str, str]]:
    """Each with a label."""
    if (second := within_noise(job)) and second.confirmed:
        yield (
            "Note",
            f"the runner-up, {second.trial}, is within the noise: {confirmed_text(second.confirmed)}",
        )
    if earlier := better_earlier(job):
        yield "Note", earlier


def _beats(job: Job, theirs: Best, ours: Best | None) -> bool:
    if ours is None:
        return True
    both = theirs.confirmed and ours.confirmed
    values = (_value(theirs), _value(ours)) if both else (theirs.value, ours.value)
    return job.cost(values[0]) < job.cost(values[1])


def _value(best: Best) -> float:
    return best.confirmed.mean if best.confirmed else best.value
