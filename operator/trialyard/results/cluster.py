"""Reads a job's trials from the cluster."""

from trialyard.api.names import JOB_LABEL
from trialyard.kube.client import Api
from trialyard.kube.kinds import TRIAL_GROUP
from trialyard.results.best import BestTrial, best_trial_of
from trialyard.results.job import Job, Trial


async def read_trials(api: Api, job: Job, *, whole: bool = True) -> list[Trial]:
    """In the order drawn."""
    listed = api.list(TRIAL_GROUP, job.namespace, f"{JOB_LABEL}={job.name}")
    trials = [Trial.read(stored, whole=whole) async for stored in listed]
    return sorted(filter(job.owns, trials), key=lambda trial: trial.number)


async def read_best_trial(api: Api, job: Job, *, env_values: bool) -> BestTrial | None:
    trials = await read_trials(api, job, whole=job.spec.scheduler.pbt is not None)
    return best_trial_of(job, trials, env_values=env_values)
