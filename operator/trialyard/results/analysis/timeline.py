"""A job over time: what ran where, what waited, and the best value so far.

Times count from its creation, less the time between its runs.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trialyard.api.times import epoch
from trialyard.results.analysis.progress import gaps, latest_run
from trialyard.results.job import Job, Trial

Series = list[tuple[float, float]]


@dataclass(frozen=True, slots=True)
class NodeAttempt:
    """One attempt on one node. Its room is booked at `placed`, and its program runs from `started`."""

    trial: Trial
    attempt: int
    reason: str | None
    placed: float
    started: float
    ended: float

    @property
    def begins(self) -> float:
        """Room is booked again as soon as a pod ends, a moment before its trial is recorded as ended."""
        return self.started if self.started < self.ended else self.placed


@dataclass(frozen=True, slots=True)
class Timeline:
    # A node has as many lanes as it ever held trials at once; a gap in a lane is idle room.
    lanes: dict[str, list[list[NodeAttempt]]]
    running: Series
    waiting: Series
    end: float

    @property
    def busy_share(self) -> float:
        lanes = [lane for node in self.lanes.values() for lane in node]
        busy = sum(attempt.ended - attempt.started for lane in lanes for attempt in lane)
        return busy / (len(lanes) * self.end) if lanes and self.end else 0


class _Clock:
    def __init__(self, job: Job, now: float) -> None:
        self._created, self._gaps = job.created, gaps(job)
        self.end = self._since_creation(latest_run(job, now)[1])

    def at(self, stamp: str | None) -> float:
        """The end stands for what has not happened yet."""
        return self._since_creation(epoch(stamp)) if stamp else self.end

    def _since_creation(self, moment: float) -> float:
        between_runs = sum(max(0, min(moment, end) - start) for start, end in self._gaps)
        return max(0, moment - self._created - between_runs)


def timeline(job: Job, trials: Sequence[Trial], now: float) -> Timeline:
    clock = _Clock(job, now)
    attempts: dict[str, list[NodeAttempt]] = defaultdict(list)
    running, waiting = [], []
    for trial in trials:
        for record in trial.status.attempts:
            placed = clock.at(record.placed_at)
            ended = max(placed, clock.at(record.ended_at))
            started = min(ended, max(placed, clock.at(record.started_at)))
            running.append((started, ended))
            if record.queued_at:
                waiting.append((clock.at(record.queued_at), placed))
            for node in dict.fromkeys(record.nodes):
                attempts[node].append(
                    NodeAttempt(trial, record.attempt, record.reason, placed, started, ended)
                )
    lanes = {node: _lanes(attempts[node]) for node in sorted(attempts, key=natural_order)}
    last = max((ended for _, ended in running), default=0)
    return Timeline(lanes, _count_over_time(running), _count_over_time(waiting), max(last, clock.end))


def natural_order(name: str) -> str:
    """Sorts node-2 before node-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _lanes(attempts: Iterable[NodeAttempt]) -> list[list[NodeAttempt]]:
    lanes: list[list[NodeAttempt]] = []
    free_from: list[tuple[float, int]] = []
    for attempt in sorted(attempts, key=lambda attempt: (attempt.begins, attempt.ended)):
        if free_from and free_from[0][0] <= attempt.begins:
            _, lane = heapq.heappop(free_from)
        else:
            lane = len(lanes)
            lanes.append([])
        lanes[lane].append(attempt)
        heapq.heappush(free_from, (attempt.ended, lane))
    return lanes


def _count_over_time(spans: Iterable[tuple[float, float]]) -> Series:
    changes: Counter[float] = Counter()
    for start, end in spans:
        if end > start:
            changes[start] += 1
            changes[end] -= 1
    series: Series = [(0, 0)]
    for moment in sorted(changes):
        series.append((moment, series[-1][1] + changes[moment]))
    return series


@dataclass(frozen=True, slots=True)
class Result:
    seconds: float
    trial: str
    value: float


def results_over_time(job: Job, trials: Sequence[Trial], now: float) -> list[Result]:
    """Each trial's value, at the end of its last attempt; under PBT, also both sides of each replacement."""
    by_name = {trial.name: trial for trial in trials}
    clock, results = _Clock(job, now), []
    for trial, value in job.with_values(each for each in trials if not each.confirms):
        status = trial.status
        left = status.attempts[-1].ended_at if status.attempts else status.completion_time
        results.append(Result(clock.at(left), trial.name, value))
        for exploit in status.lineage:
            donor = by_name.get(exploit.donor)
            sides = [(trial.name, exploit.left_value)]
            if donor:
                sides += [(donor.name, p.value) for p in donor.status.history if p.step == exploit.step][:1]
            if exploit.time:
                when = clock.at(exploit.time)
                results += [Result(when, name, seen) for name, seen in sides if seen is not None]
    return sorted(results, key=lambda result: result.seconds)


def records(job: Job, results: Iterable[Result]) -> list[Result]:
    """The results that beat all before them."""
    found: list[Result] = []
    for result in results:
        if not found or job.cost(result.value) < job.cost(found[-1].value):
            found.append(result)
    return found
