"""`status.usage` of trials and jobs, and the totals of each namespace.

Each is metered from the pods by itself, so a job's figure needs none of its TrialGroups. `usage.time` says
how far it has been counted, and a restarted operator goes on from there by the pods' own times. A figure
rides on whatever write comes next.
"""

import math
from collections.abc import Callable, Iterator

from trialyard.api.reasons import TrialReason
from trialyard.api.status import ResourceSeconds, TrialPhase, Usage
from trialyard.api.times import epoch, stamp
from trialyard.model.clock import Clock
from trialyard.model.events import JobEvent, TrialEvent
from trialyard.model.job import Job
from trialyard.model.pods import Pod
from trialyard.model.trial import Outcome, Trial
from trialyard.model.usage_meter import Holding, Meter
from trialyard.model.workload import Workload
from trialyard.placement.amounts import Amounts

# With nothing else to write, a figure is brought up to date when it is this old.
_REFRESH_SECONDS = 600.0

# The CPUs and GPUs that these requests are on that node.
Measure = Callable[[str, Amounts], tuple[float, float]]


class Totals:
    """Sees every pod. Its own sums, by pool and namespace, begin at `start` and outlive the jobs."""

    def __init__(self, start: float, measure: Measure) -> None:
        self._start, self._measure = start, measure
        self._meters: dict[tuple[str, str], Meter] = {}
        self._sums: dict[tuple[str, str], tuple[float, float]] = {}

    def open(self, workload: Workload) -> Meter:
        key = workload.template.pool, workload.namespace
        return self._meters.setdefault(key, Meter(self._start))

    def observe(self, pod: Pod, workload: Workload | None, now: float) -> bool:
        """Returns whether the pod has just stopped holding room."""
        view = pod.view
        if view is None or view.node is None:
            return False
        if pod.holding is None and workload and workload.namespace == pod.namespace:
            since = min(view.bound_at or now, now)
            holding = pod.holding = Holding(
                *self._measure(view.node, view.requests), since, view.ended_at or math.inf
            )
            holding.meters = [self.open(workload), *filter(None, [_meter_of(workload)])]
            for meter in holding.meters:
                meter.follow(holding)
        if pod.holding and pod.holding.meters and (pod.gone or view.ended_at):
            pod.holding.end(min(view.ended_at or now, now))
            return True
        return False

    def read(self, now: float) -> dict[tuple[str, str], tuple[float, float]]:
        for key, meter in self._meters.items():
            (cpu, gpu), (more_cpu, more_gpu) = self._sums.get(key, (0.0, 0.0)), meter.read(now)
            self._sums[key] = cpu + more_cpu, gpu + more_gpu
        return self._sums


class UsageAged(TrialEvent):
    """Nothing has been written for minutes, so its usage is brought up to date."""

    def change(self, trial: Trial, now: float) -> None:
        count(trial, now)


class UsageCounted(JobEvent):
    """The job's status is about to be written."""

    def change(self, job: Job, now: float) -> None:
        if meter := _meter_of(job):
            before = job.status.usage or Usage()
            usage = before.model_copy(deep=True)
            _read(meter, usage, now)
            if not (job.finished and usage.model_copy(update={"time": before.time}) == before):
                job.status.usage = usage


def due(trial: Trial, clock: Clock) -> Iterator[UsageAged]:
    status = trial.status
    if trial.attempt and clock.passed(_refresh_at(status.usage, epoch(status.attempts[-1].placed_at))):
        yield UsageAged(trial)


def stale_at(job: Job) -> float:
    """When its usage alone is worth a write."""
    meter, usage = _meter_of(job), job.status.usage or Usage()
    cpu, gpu = meter.held() if meter else (0, 0)
    if (meter and meter.has_unread) or cpu < (usage.cpu or 0) or gpu < (usage.gpu or 0):
        return 0.0
    return _refresh_at(usage, job.created) if cpu or gpu else math.inf


def count(trial: Trial, now: float) -> None:
    status, attempt = trial.status, trial.attempt
    if attempt is None:
        return
    record, usage = status.attempts[-1], status.usage or Usage()
    if attempt.meter is None:
        # What a warm pod held before it was given this trial is its job's alone.
        given_at = 0.0 if status.pods_created else epoch(record.placed_at)
        attempt.meter = Meter(max(given_at, _counted_to(usage)), _held_then(usage, epoch(record.placed_at)))
    for pod in attempt.pods.values():
        if pod.holding:
            attempt.meter.follow(pod.holding)
    status.usage, record.usage = usage, record.usage or ResourceSeconds()
    _add(record.usage, *_read(attempt.meter, usage, now))


def end_attempt(trial: Trial, outcome: Outcome, now: float) -> None:
    count(trial, now)
    if own := trial.status.usage:
        own.cpu = own.gpu = None
    spent = trial.status.attempts[-1].usage
    tries_again = outcome.phase is TrialPhase.PENDING and outcome.reason not in tuple(TrialReason)
    if spent is None or not (spent.cpu_seconds or spent.gpu_seconds):
        return
    for usage in _usages(trial):
        if outcome.reason in (TrialReason.PREEMPTED, TrialReason.INTERRUPTED):
            part = usage.preempted = usage.preempted or ResourceSeconds()
        elif outcome.phase is TrialPhase.FAILED or tries_again:
            part = usage.failed = usage.failed or ResourceSeconds()
        else:
            return
        _add(part, spent.cpu_seconds, spent.gpu_seconds)


def count_preemption(trial: Trial) -> None:
    trial.workload.preemptions += 1
    for usage in _usages(trial):
        usage.preemptions = (usage.preemptions or 0) + 1


def preemptions(workload: Workload) -> int:
    """In all its life, under any operator."""
    usage = (workload if isinstance(workload, Job) else workload.trials[0]).status.usage
    return (usage and usage.preemptions) or 0


def _usages(trial: Trial) -> Iterator[Usage]:
    trial.status.usage = trial.status.usage or Usage()
    yield trial.status.usage
    if isinstance(job := trial.workload, Job):
        job.status.usage = job.status.usage or Usage()
        yield job.status.usage


def _meter_of(job: Workload) -> Meter | None:
    if not isinstance(job, Job):
        return None
    usage = job.status.usage
    # The few pods that are left of a job that ended unmetered would give a wrong figure.
    if job.meter is None and (usage or not job.finished):
        job.meter = Meter(_counted_to(usage), _held_then(usage or Usage(), job.created))
    return job.meter


def _held_then(usage: Usage, began: float) -> Holding:
    """Had the last operator run past the time of the next refresh, it would have written again."""
    return Holding(usage.cpu or 0, usage.gpu or 0, _counted_to(usage), _refresh_at(usage, began))


def _read(meter: Meter, usage: Usage, now: float) -> tuple[float, float]:
    reading, (cpu, gpu) = meter.read(now), meter.held()
    _add(usage, *reading)
    usage.time, usage.cpu, usage.gpu = stamp(now), cpu or None, gpu or None
    return reading


def _counted_to(usage: Usage | None) -> float:
    return epoch(usage.time) if usage and usage.time else 0.0


def _refresh_at(usage: Usage | None, began: float) -> float:
    return max(_counted_to(usage), began) + _REFRESH_SECONDS


def _add(total: ResourceSeconds, cpu: float, gpu: float) -> None:
    total.cpu_seconds, total.gpu_seconds = (
        round(total.cpu_seconds + cpu, 3),
        round(total.gpu_seconds + gpu, 3),
    )
