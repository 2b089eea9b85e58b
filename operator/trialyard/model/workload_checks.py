"""What is due for a job or a lone TrialGroup as a whole, and what the cluster says of it."""

from collections.abc import Callable, Sequence

from trialyard.api.base import Params
from trialyard.api.reasons import TrialReason, WaitReason
from trialyard.api.status import TrialPhase, Waiting
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.api.units import seconds
from trialyard.model import attempts, confirming, endings, identity, kueue, record, refusals, waits, warm_pods
from trialyard.model.added_points import PointsAdded
from trialyard.model.clock import Clock
from trialyard.model.events import JobEvent, Then, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.job_status import JobStarted
from trialyard.model.leaving import DELETED, Stopped
from trialyard.model.reopening import Reopened
from trialyard.model.settings import TemplateChanged
from trialyard.model.trial import LIVE, Notice, Outcome, Stage
from trialyard.model.variants import Variant
from trialyard.model.verdicts import Decided, OnlyPausedLeft
from trialyard.model.workload import Workload, Write
from trialyard.placement.shape import Invalid, Shape
from trialyard.tuning.schedulers.base import Scheduler


def due(workload: Workload, clock: Clock, queue_timeout: str | None) -> Then:
    """Each event is to be applied before the next is asked for."""
    if isinstance(workload, Job):
        yield SpecAnswered()
        if not (workload.end_decided or workload.orphaned):
            yield JobStarted()
            yield from _over_budget(workload)
            yield from (
                Decided(workload.trials[t.index], verdict) for t, verdict in workload.scheduler.review()
            )
            if workload.idle and not workload.suspended and workload.count(Stage.PAUSED):
                yield OnlyPausedLeft()
            yield from endings.due(workload, clock)
        yield from warm_pods.due(workload, clock)
    yield from kueue.line_up(workload, clock.now)
    yield from refusals.due(workload, clock)
    # Only for a workload that holds nothing: a job's trials may wait behind its own for ever.
    since = None if workload.holding else workload.without_room_since
    wait = waits.wait_for_room(workload) if queue_timeout and since else None
    outage = wait is not None and wait.reason is WaitReason.UNAVAILABLE
    if queue_timeout and since and wait and not outage and clock.passed(since + seconds(queue_timeout)):
        message = f"no room came within {queue_timeout}. {wait.reason}: {wait.message}"
        yield endings.EndDecided(TrialPhase.FAILED, "QueueTimeout", message)
    yield from waits.due(workload, clock)


def _over_budget(job: Job) -> Then:
    if job.budget.overdrawn:
        outcome = Outcome(TrialPhase.STOPPED, TrialReason.STEPS_SPENT, "too little is left of maxTotalSteps")
        for trial in job.budget.unaffordable(job.ranked(), has_finished=job.count(Stage.SUCCEEDED) > 0):
            yield Stopped(trial, outcome) if trial.has_begun else warm_pods.Withdrawn(trial)


class SpecChanged(JobEvent):
    generation: int
    # Or why the new one cannot be used.
    spec: TuningJobSpec | str
    # To search.startWith, since the job began. `spec` is without them.
    appended: Sequence[Params] = ()

    def change(self, job: Job, now: float) -> Then:
        job.generation, job.changes.check_workload = self.generation, True
        if isinstance(self.spec, str):
            job.notices.append(Notice("InvalidSpec", f"the change is ignored: {self.spec}", warning=True))
            return
        limits = endings.limits(job)
        if self.spec.search.learn_from != job.spec.search.learn_from and (job.status.learned or job.trials):
            said = "search.learnFrom is read once, before the first trial, so the change has no effect"
            job.notices.append(Notice("ChangeIgnored", said, warning=True))
        job.set_spec(self.spec)
        job.appended = list(self.appended)
        job.fingerprint = identity.fingerprint(job.definition.name, self.spec, self.appended)
        yield TemplateChanged(self.spec.trial_template)
        if limits != endings.limits(job):
            yield confirming.SearchResumed()
        if job.loaded:
            yield from warm_pods.unneeded(job)


class SpecAnswered(JobEvent):
    """A status shows the spec's generation only from here on, so none says that a reopened job has ended."""

    def change(self, job: Job, now: float) -> Then:
        if job.finished or not job.end_decided:
            yield PointsAdded()
            yield Reopened()
            job.status.observed_generation = job.generation


class ShapeFound(WorkloadEvent):
    """The API server has tried out its pods."""

    version: int
    answer: Shape | Waiting | Invalid
    # An earlier configuration would have taken it.
    was_valid: bool = False

    def change(self, workload: Workload, now: float) -> Then:
        answer, workload.shape_version, workload.shapes = self.answer, self.version, {}
        if isinstance(answer, Shape):
            workload.shape = answer
            workload.changes.moved += kueue.concerned(workload)
            yield refusals.Accepted(Write.POD)
        elif isinstance(answer, Waiting):
            yield refusals.Refused(Write.POD, answer)
        else:
            reason = WaitReason.UNAVAILABLE if answer.reason.startswith("Unknown") else WaitReason.REJECTED
            yield refusals.Refused(Write.POD, Waiting(reason=reason, message=answer.message))
            # A change of configuration does not throw away what is queued or under way.
            if not (self.was_valid or _was_accepted(workload)):
                yield endings.EndDecided(TrialPhase.FAILED, answer.reason, answer.message)


class VariantTried(WorkloadEvent):
    """The same for the pods of a varied trial. If they are refused, only such trials wait."""

    variant: Variant
    answer: Shape | Waiting | Invalid

    def change(self, workload: Workload, now: float) -> None:
        answer, in_use = self.answer, set(workload.varied.values())
        if isinstance(answer, Invalid):
            answer = Waiting(reason=WaitReason.REJECTED, message=answer.message)
        workload.shapes = {key: each for key, each in workload.shapes.items() if key in in_use}
        workload.shapes[self.variant], workload.changes.plan = answer, True
        workload.changes.moved += kueue.concerned(workload)


def _was_accepted(workload: Workload) -> bool:
    waited = workload.status.waiting if isinstance(workload, Job) else workload.trials[0].status.waiting
    return bool(workload.shape or waited or any(trial.status.attempt for trial in workload.trials.values()))


def note_plan(workload: Workload, explain_wait: Callable[[], Waiting] | None, now: float) -> None:
    """After each planning cycle. It is in no status, and too frequent to be an event."""
    workload.explain_wait, waiting = explain_wait, workload.waiting()
    workload.waiting_since = (workload.waiting_since or now) if waiting else None
    outage = workload.refusal and workload.refusal.reason is WaitReason.UNAVAILABLE
    stands_empty = waiting and not (workload.holding or outage)
    workload.without_room_since = (workload.without_room_since or now) if stands_empty else None


class Orphaned(JobEvent):
    def change(self, job: Job, now: float) -> None:
        job.orphaned = job.changes.check_workload = True
        job.changes.moved += job.among(*LIVE)
        # With nothing to resume them, no rule may pause them.
        job.scheduler = Scheduler()


class WorkloadDeleted(WorkloadEvent):
    # Its TrialGroups stay, and so do their checkpoints.
    orphans: bool = False

    def change(self, workload: Workload, now: float) -> Then:
        ended_alone = workload.finished and not isinstance(workload, Job)
        workload.gone, workload.changes.deleted = True, not (self.orphans or workload.is_tidy or ended_alone)
        for trial in list(workload.among(*LIVE)):
            trial.unheard = trial.attempt is not None
            attempts.let_go(trial)
            # Nothing is stored any more. It ends so that `storage.keep` can be applied.
            attempts.take_outcome(trial, DELETED, now)
            workload.reindex(trial)
        if isinstance(workload, Job) and not workload.finished:
            workload.status.best = record.winner(workload)
        yield from map(warm_pods.PodRetired, list(workload.warm))
