"""Which checkpoints `storage.keep` removed at a job's end, though their TrialGroups still name them."""

from trialyard.api.status import Sweep
from trialyard.model.job import Job
from trialyard.model.ranking import result_of
from trialyard.model.trial import Trial


def forget(job: Job) -> None:
    """So that no trial of a reopened job is shown with one, or wins with one."""
    _forget(job, job.status.last_sweep)
    if job.status.swept and job.status.completion_time:
        _forget(job, _sweep(job, job.status.completion_time))


def remember(job: Job, ended: str) -> None:
    """The job reopens. A removal that is still under way counts as done."""
    job.status.last_sweep = _sweep(job, ended)
    _forget(job, job.status.last_sweep)


def was_removed(trial: Trial, sweep: Sweep | None) -> bool:
    ended = trial.status.completion_time
    return bool(sweep and ended and ended <= sweep.time and trial.index not in sweep.kept_trials)


def _sweep(job: Job, ended: str) -> Sweep | None:
    status, storage = job.status, job.template.storage
    if storage is None or storage.keep != "best":
        return None
    named = (job.trial_named(each.trial) for each in (status.best, *(status.front or ())) if each)
    kept = {trial.index for trial in named if trial and not was_removed(trial, status.last_sweep)}
    return Sweep(time=ended, kept_trials=sorted(kept))


def _forget(job: Job, sweep: Sweep | None) -> None:
    for trial in job.trials.values() if sweep else ():
        if was_removed(trial, sweep) and (result := result_of(trial.status)):
            result.checkpoint = trial.status.checkpoint = None
