"""`confirm`: the search ends before its job does, and the best points run again in between."""

import math
from itertools import islice

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Confirmation, ConfirmedPoint, TrialPhase
from trialyard.model import record
from trialyard.model.events import JobEvent, Then
from trialyard.model.job import Job
from trialyard.model.leaving import Stopped
from trialyard.model.trial import LIVE, Notice, Outcome, Trial
from trialyard.model.warm_pods import Withdrawn

_SPARE_SHARE, _START_SECONDS = 0.25, 5.0
# How the search's trials end, where its end does not wait for them.
_CUT_OFF = {TrialReason.GOAL_REACHED.value: "GoalReached", TrialReason.TIMEOUT.value: "JobEnded"}


class SearchEnded(JobEvent):
    reason: str
    message: str

    def change(self, job: Job, now: float) -> None:
        confirmation = job.status.confirmation = job.status.confirmation or Confirmation()
        confirmation.reason, confirmation.message = self.reason, self.message
        job.changes.check_workload = job.changes.plan = True


class SearchResumed(JobEvent):
    """The spec may now allow more. If it does not, the search ends again at once."""

    def change(self, job: Job, now: float) -> None:
        if job.status.confirmation and not job.end_decided:
            job.status.confirmation.reason = job.status.confirmation.message = None


class PointsChosen(JobEvent):
    """They run again once this is stored, since a rerun's number is all that says whose it is."""

    trials: list[Trial]

    def change(self, job: Job, now: float) -> None:
        assert job.status.confirmation and job.spec.confirm
        job.status.confirmation.points += [
            ConfirmedPoint(**dict(record.entry_of(trial)), memory=trial.status.memory)
            for trial in self.trials
        ]
        names = ", ".join(trial.name for trial in self.trials)
        job.notices.append(Notice("Confirming", f"{names} run again under {job.spec.confirm.seeds} seeds"))
        job.changes.check_workload = True


def due(job: Job) -> Then:
    """Once the search has ended."""
    confirmation = job.status.confirmation
    if not (confirmation and confirmation.reason):
        return
    searching = job.searching()
    if reason := _CUT_OFF.get(confirmation.reason):
        outcome = Outcome(TrialPhase.STOPPED, reason, confirmation.message or "")
        yield from (Stopped(each, outcome) if each.has_begun else Withdrawn(each) for each in searching)
    unsure = searching or any(not trial.is_rerun for trial in job.unsettled)
    if not unsure and (trials := _unchosen(job)):
        yield PointsChosen(trials)


def is_over(job: Job) -> bool:
    return job.idle and not (job.count(*LIVE) or _unchosen(job) or job.stored_points < len(job.points))


def has_reruns_left(job: Job) -> bool:
    return bool(job.undrawn_reruns or _unchosen(job))


def seconds_needed(job: Job) -> float:
    """For the reruns that would follow if the search ended now."""
    trials, confirm = _top(job), job.spec.confirm
    if not (confirm and trials and has_reruns_left(job)):
        return 0
    longest = max(
        each.status.running_seconds
        * (job.max_steps or each.status.step or 1)
        / (each.status.total_steps or 1)
        for each in trials
    )
    count = confirm.top * confirm.seeds
    at_once = min(job.spec.parallelism or count, max(1, job.most_held))
    return math.ceil(count / at_once) * (longest * (1 + _SPARE_SHARE) + _START_SECONDS)


def _top(job: Job) -> list[Trial]:
    ended = (trial for trial in job.ranked() if trial.status.phase.ended)
    return list(islice(ended, job.spec.confirm.top)) if job.spec.confirm else []


def _unchosen(job: Job) -> list[Trial]:
    chosen = {point.trial for point in job.points}
    return [trial for trial in _top(job) if trial.name not in chosen][: record.MOST_POINTS - len(chosen)]
