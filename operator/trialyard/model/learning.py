"""`search.learnFrom`: which earlier trials a job learns from, and how it keeps them."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import TypeAdapter

from trialyard.api.status import EarlierJob, Learned, Point, Step
from trialyard.model import conditions, record, standings
from trialyard.model.events import JobEvent
from trialyard.model.job import Job
from trialyard.model.ranking import keeps_constraints, result_of
from trialyard.model.trial import Notice, Trial
from trialyard.tuning.search import Observation

MOST_TRIALS = 256
_CURVE_POINTS = 8
# They stand in the job's status, which is written whole.
_MOST_BYTES, _MOST_UNPACKED_BYTES = 48_000, 4_000_000
_JSON = TypeAdapter(list[Observation])


class Problem(NamedTuple):
    reason: str
    message: str


def problem(job: Job, earlier: Mapping[str, Job]) -> Problem | None:
    """Why the job cannot learn yet. `earlier` holds the jobs of its namespace, by name."""
    names = dict.fromkeys(job.spec.search.learn_from)
    found = list(filter(None, (_problem_with(job, name, earlier.get(name)) for name in names)))
    if not found:
        return None
    causes = "; ".join(each.message for each in found)
    return Problem(found[0].reason, f"search.learnFrom: {causes}. No trial starts until that changes")


def _problem_with(job: Job, name: str, source: Job | None) -> Problem | None:
    if source is job:
        return Problem("JobNotFound", f"{name} is this job itself")
    if source is None:
        return Problem("JobNotFound", f"namespace {job.namespace} has no valid TuningJob {name}")
    ours, theirs = job.objective, source.objective
    if ours.metric != theirs.metric:
        return Problem("OtherMetric", f"{name} has the metric {theirs.metric}, not {ours.metric}")
    if ours.mode != theirs.mode:
        return Problem("OtherMode", f"{name} has the mode {theirs.mode}, not {ours.mode}")
    names = [each.name for each in source.spec.parameters]
    if {each.name for each in job.spec.parameters}.isdisjoint(names):
        return Problem("NoSharedParameter", f"{name} shares no parameter; it has {', '.join(names[:20])}")
    # A job that was under way is read as it stands. One that came later, or with this one, is waited for.
    waited = conditions.holding(job.status.conditions, conditions.CANNOT_LEARN)
    if not (source.finished or source.suspended) and (waited or not source.status.done):
        return Problem("JobNotEnded", f"{name} has not ended")
    return None


def chosen(source: Job, most: int) -> list[Trial]:
    """The best first. Of too many, half are the best and half are spread over the rest."""
    trials = [
        trial
        for trial in source.trials.values()
        if trial.status.params is not None
        and not trial.is_rerun
        and (trial.status.phase.ended or trial.paused_by_rule)
    ]
    trials.sort(key=lambda trial: (trial.rank is None, trial.rank or (), trial.index))
    if len(trials) <= most:
        return trials
    best, rest, places = trials[: most // 2], trials[most // 2 :], most - most // 2
    return [*best, *(rest[place * len(rest) // places] for place in range(places))]


def describe(job: Job, source: Job, trials: Sequence[Trial]) -> EarlierJob:
    ended = (each for each in standings.of(source) if each.status.phase.ended)
    kept = (each for each in ended if keeps_constraints(result_of(each.status), job.objective))
    best = None
    if trial := next(kept, None):
        best = record.best_of(trial)
        best.confirmed = standings.confirmed(source).get(trial)
    return EarlierJob(name=source.definition.name, trials=len(trials), best=best)


def observed(job: Job, trial: Trial, history: Sequence[Point]) -> Observation:
    """As this job sees it: by its own parameters, constraints and further objectives."""
    seen, result = job.observe(trial), result_of(trial.status)
    params = (result and result.params) or seen.params
    shared = {each.name: params[each.name] for each in job.spec.parameters if each.name in params}
    return replace(seen, params=shared, curve=_curve(history), had_more=len(params) > len(shared))


def _curve(history: Sequence[Point]) -> tuple[tuple[Step, float | None], ...]:
    """Closer together at the start, where a curve changes most."""
    shares = (each / (_CURVE_POINTS - 1) for each in range(_CURVE_POINTS))
    places = sorted({round(len(history) ** share) - 1 for share in shares}) if history else []
    return tuple((history[place].step, history[place].value) for place in places)


def packed(trials: Sequence[Observation]) -> str:
    """Leaves out the last ones where all would take too much room."""
    numbered = [replace(trial, index=-1 - place) for place, trial in enumerate(trials)]
    while True:
        text = _JSON.dump_json(numbered, exclude_defaults=True)
        if len(text) <= _MOST_UNPACKED_BYTES and len(small := zlib.compress(text)) <= _MOST_BYTES:
            return base64.b64encode(small).decode()
        numbered = numbered[: len(numbered) * 3 // 4]


def unpacked(learned: Learned) -> list[Observation]:
    """A restored status comes from an annotation, which anyone can write."""
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(learned.trials), _MOST_UNPACKED_BYTES)
    except zlib.error as error:
        raise ValueError(f"status.learned.trials: {error}") from error
    return _JSON.validate_json(text)[:MOST_TRIALS] if text else []


class CannotLearn(JobEvent):
    # None once nothing stands in the way.
    problem: Problem | None

    def change(self, job: Job, now: float) -> None:
        status = job.status
        held = conditions.holding(status.conditions, conditions.CANNOT_LEARN)
        if self.problem == (held and (held.reason, held.message)):
            return
        job.changes.check_workload = True
        status.conditions = conditions.without(status.conditions, conditions.CANNOT_LEARN)
        if self.problem:
            conditions.set_condition(status.conditions, conditions.CANNOT_LEARN, *self.problem, now)
            job.notices.append(Notice(conditions.CANNOT_LEARN, self.problem.message, warning=True))


class EarlierJobsRead(JobEvent):
    """Trials start once this is stored."""

    learned: Learned

    def change(self, job: Job, now: float) -> None:
        if not job.must_learn:
            return
        job.status.learned = self.learned
        job.learn(unpacked(self.learned))
        job.status.conditions = conditions.without(job.status.conditions, conditions.CANNOT_LEARN)
        sources = ", ".join(f"{each.trials} trials of {each.name}" for each in self.learned.jobs)
        job.notices.append(Notice("Learned", f"it learns from {sources}"))
        job.changes.check_workload = True
