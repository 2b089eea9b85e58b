"""The one table of a trial's life, and `apply`, the one way to change a job or a trial."""

from typing import NamedTuple

from trialyard.model import (
    exits,
    failures,
    kueue,
    leaving,
    log_reports,
    memory,
    refusals,
    reports,
    restart,
    retries,
    silence,
    starting,
    turns,
    usage,
    verdicts,
    waits,
    warm_pods,
)
from trialyard.model.changes import Changes, Store
from trialyard.model.events import Event, JobEvent, TrialEvent, WorkloadEvent
from trialyard.model.job import Job
from trialyard.model.trial import ACTIVE, ENDED, HOLDING, LIVE, WAITING, Stage, Trial
from trialyard.model.workload import Workload


class Row(NamedTuple):
    # In any other stage the event changes nothing, so a repeat is harmless.
    before: tuple[Stage, ...]
    # Where it can take the trial. The events that follow from it have rows of their own.
    after: tuple[Stage, ...]
    store: Store


QUEUED, BACKING_OFF, WITHDRAWN, STARTING, RUNNING, LEAVING, PAUSED, SUCCEEDED, STOPPED, FAILED = Stage
NO_WRITE, IMPLIED, SOON, FIRST = Store
_RELEASED = (QUEUED, PAUSED, *ENDED)

TABLE: dict[type[TrialEvent], Row] = {
    starting.ParamsDrawn: Row(LIVE, (), NO_WRITE),
    starting.GroupCreated: Row(tuple(Stage), (), NO_WRITE),
    waits.Waits: Row((QUEUED,), (), SOON),
    waits.WaitsAlone: Row((QUEUED,), (), FIRST),
    waits.ShownAhead: Row((QUEUED,), (), FIRST),
    kueue.LinedUp: Row((QUEUED,), (), NO_WRITE),
    kueue.ResumedInLine: Row((PAUSED,), (QUEUED,), FIRST),
    kueue.LeftLine: Row((QUEUED,), (), NO_WRITE),
    kueue.NotAdmitted: Row((QUEUED,), (), NO_WRITE),
    kueue.Admitted: Row((QUEUED, *HOLDING), (), NO_WRITE),
    kueue.Uncounted: Row(tuple(Stage), (), NO_WRITE),
    warm_pods.Withdrawn: Row(WAITING, (WITHDRAWN,), NO_WRITE),
    starting.Placed: Row((QUEUED, PAUSED), (STARTING,), FIRST),
    starting.FirstPlaced: Row((QUEUED,), (STARTING,), IMPLIED),
    warm_pods.PlacedInWarmPod: Row((QUEUED, PAUSED), (RUNNING,), FIRST),
    warm_pods.HandedOver: Row((QUEUED,), (RUNNING,), IMPLIED),
    refusals.Unplaced: Row(ACTIVE, (QUEUED,), FIRST),
    starting.PodCreated: Row(HOLDING, (), NO_WRITE),
    starting.StartDelayed: Row((STARTING,), (), SOON),
    starting.Started: Row((STARTING,), (RUNNING,), FIRST),
    starting.EndDelayed: Row((RUNNING,), (), SOON),
    starting.BackedOff: Row((BACKING_OFF,), (QUEUED,), SOON),
    starting.Grown: Row((RUNNING,), (), FIRST),
    leaving.Shrunk: Row(HOLDING, (), FIRST),
    turns.TurnAsked: Row(ACTIVE, (), NO_WRITE),
    turns.TurnBegan: Row(ACTIVE, (), FIRST),
    turns.SdkReported: Row(HOLDING, (), SOON),
    turns.SdkReportedSeveral: Row(HOLDING, (), SOON),
    log_reports.LogRead: Row(HOLDING, (), NO_WRITE),
    log_reports.LogReported: Row(HOLDING, (), SOON),
    log_reports.LogMeasured: Row(HOLDING, (), SOON),
    log_reports.StepClosed: Row(HOLDING, (), NO_WRITE),
    log_reports.LogDoubted: Row(HOLDING, (), NO_WRITE),
    log_reports.LogEnded: Row(HOLDING, (), NO_WRITE),
    log_reports.ReportsMissing: Row(HOLDING, (), SOON),
    reports.ReportsSkipped: Row(HOLDING, (), SOON),
    reports.MustStore: Row(HOLDING, (), FIRST),
    silence.FellSilent: Row((RUNNING,), (), SOON),
    usage.UsageAged: Row(HOLDING, (), SOON),
    verdicts.WentOn: Row(ACTIVE, (), SOON),
    verdicts.Decided: Row((*ACTIVE, PAUSED), (LEAVING, QUEUED, STOPPED), FIRST),
    turns.RestartedInPod: Row((LEAVING,), ACTIVE, IMPLIED),
    reports.GoalMet: Row(ACTIVE, (LEAVING,), FIRST),
    reports.PassedMaxSteps: Row(ACTIVE, (LEAVING,), FIRST),
    leaving.Interrupted: Row(ACTIVE, (LEAVING,), FIRST),
    leaving.Preempted: Row(ACTIVE, (LEAVING,), FIRST),
    kueue.Evicted: Row(ACTIVE, (LEAVING,), FIRST),
    failures.Failed: Row(ACTIVE, (LEAVING,), FIRST),
    failures.Skipped: Row(HOLDING, (LEAVING,), FIRST),
    failures.SdkMissing: Row(ACTIVE, (LEAVING,), FIRST),
    failures.TimedOut: Row(ACTIVE, (LEAVING,), FIRST),
    failures.CheckpointLost: Row(ACTIVE, (LEAVING,), FIRST),
    failures.StartFailed: Row(ACTIVE, (LEAVING,), FIRST),
    leaving.Suspended: Row((*WAITING, *ACTIVE), (LEAVING, PAUSED), FIRST),
    leaving.Resumed: Row((PAUSED,), (QUEUED,), FIRST),
    leaving.StopRequested: Row(LIVE, (), NO_WRITE),
    leaving.Deleted: Row((*LIVE, *ENDED), (), NO_WRITE),
    leaving.Stopped: Row(LIVE, (LEAVING, STOPPED, FAILED), FIRST),
    refusals.StatusTooLarge: Row((*LIVE, *ENDED), (LEAVING, FAILED), FIRST),
    turns.TurnEnded: Row(HOLDING, ACTIVE, SOON),
    exits.Exited: Row(ACTIVE, _RELEASED, FIRST),
    exits.Left: Row((LEAVING,), (BACKING_OFF, *_RELEASED), FIRST),
    warm_pods.SuccessorNamed: Row(ENDED, (), FIRST),
    retries.Retried: Row((STOPPED, FAILED), (QUEUED,), FIRST),
    memory.Resized: Row((QUEUED,), (), FIRST),
    restart.FirstPodFound: Row((QUEUED,), (STARTING,), FIRST),
    restart.PodsFound: Row(HOLDING, (), NO_WRITE),
    restart.NoPodFound: Row((STARTING,), (QUEUED,), FIRST),
    restart.HandedPodLost: Row((QUEUED,), (), FIRST),
    restart.FoundInRecord: Row((QUEUED,), ENDED, FIRST),
}


def apply(workload: Workload, event: Event, now: float) -> Changes:
    if not workload.gone:
        _apply(workload, event, now)
    changes, workload.changes = workload.changes, Changes()
    return changes


def _apply(workload: Workload, event: Event, now: float) -> None:
    if isinstance(event, TrialEvent):
        trial, row = event.trial, TABLE[type(event)]
        if trial.stage in row.before and event.applies():
            for follower in event.change(trial, now) or ():
                _note_change(trial, row)
                _apply(workload, follower, now)
            _note_change(trial, row)
        return
    followers = event.change(workload, now) if isinstance(event, WorkloadEvent) else None
    if isinstance(event, JobEvent) and isinstance(workload, Job):
        followers = event.change(workload, now)
    for follower in followers or ():
        _apply(workload, follower, now)


def _note_change(trial: Trial, row: Row) -> None:
    workload, before = trial.workload, trial.stage
    trial.version += row.store is not NO_WRITE
    if row.store is FIRST:
        trial.urgent_version = trial.version
        workload.unsettled.add(trial)
    workload.changes.trials[trial] = max(row.store, workload.changes.trials.get(trial, NO_WRITE))
    workload.reindex(trial)
    assert trial.stage is before or trial.stage in row.after, f"{trial} went from {before} to {trial.stage}"
