"""One trial of a job, as a job of its own."""

from itertools import count

from trialyard.api.base import Json
from trialyard.api.fields import MAX_NAME
from trialyard.api.names import API_VERSION
from trialyard.api.nulls import spec_with_nulls
from trialyard.api.status import Checkpoint
from trialyard.api.steering import Origin, RerunSpec
from trialyard.client.cluster import Cluster
from trialyard.client.code_store import code_of
from trialyard.client.errors import TrialyardError
from trialyard.client.submit import Submission
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.manifests.seeds import seed_in_job
from trialyard.model.identity import job_of
from trialyard.results.job import Job, Trial
from trialyard.results.trial_table import kept_checkpoint

_SUFFIX = "-rerun"


async def prepare_rerun(
    cluster: Cluster, trial_name: str, max_steps: int | None = None, name: str | None = None
) -> tuple[Submission, str]:
    """Also returns a sentence on where it starts."""
    job, trial = await _find(cluster, trial_name)
    start, note = _start(job, trial, max_steps)
    labels = {key: value for key, value in job.stored["metadata"].get("labels", {}).items() if "kueue" in key}
    metadata = {"name": trial.name[-(MAX_NAME - len(_SUFFIX)) :].lstrip(".-") + _SUFFIX, "labels": labels}
    spec = _spec(job, trial, start, max_steps)
    body = {"apiVersion": API_VERSION, "kind": TUNING_JOB.name, "metadata": metadata, "spec": spec}
    code = await code_of(cluster, job.stored)
    return Submission.prepare(
        body, code=code, name=name, new=name is None, source=f"the rerun of {trial.name}"
    ), note


async def _find(cluster: Cluster, name: str) -> tuple[Job, Trial]:
    group = await cluster.find(TRIAL_GROUP, name)
    if group and job_of(group) is None:
        raise TrialyardError(f"{name} is no job's trial; apply its manifest under another name")
    # A job's status records its best trials, also once their TrialGroups are gone.
    stored = await cluster.find(TUNING_JOB, (group and job_of(group)) or name.rsplit("-", 2)[0])
    if stored:
        job = Job.read(stored)
        for trial in job.with_deleted([Trial.read(group)] if group else []):
            if trial.name == name and job.owns(trial):
                return job, trial
        if job.name == name:
            best = f", such as its best, {job.status.best.trial}" if job.status.best else ""
            raise TrialyardError(f"{name} is a job; name one of its trials{best}")
    raise (
        TrialyardError(f"the job of {name} has been deleted") if group else cluster.no_such(TRIAL_GROUP, name)
    )


def _start(job: Job, trial: Trial, max_steps: int | None) -> tuple[Checkpoint | None, str]:
    anew = f"{trial.name} runs again from its first step"
    if trial.status.exploits:
        anew += ", with its last parameters throughout"
    if max_steps is None or max_steps <= (trial.status.step or 0):
        return None, f"{anew}."
    if not trial.status.phase.ended:
        raise TrialyardError(
            f"{trial.name} has not ended, and replaces its checkpoints; wait for it, or stop it"
        )
    storage = job.spec.trial_template.storage
    if storage is None:
        return None, f"{anew}: its job has no `storage` for checkpoints."
    latest = trial.status.checkpoint if storage.keep == "all" else None
    if kept := latest or kept_checkpoint(job, trial, as_ended=True):
        return kept, f"{trial.name} goes on from its checkpoint of step {kept.step}."
    cause = (
        f"`storage.keep: {storage.keep}` has not kept its checkpoint"
        if trial.status.checkpoint
        else "it saved no checkpoint"
    )
    return None, f"{anew}: {cause}."


def _spec(job: Job, trial: Trial, start: Checkpoint | None, max_steps: int | None) -> Json:
    given, status = spec_with_nulls(job.stored), trial.status
    template = {key: value for key, value in given["trialTemplate"].items() if key != "code"}
    names, grown = map(job.spec.trial_template.bundle_name, count()), status.memory or {}
    template["bundles"] = [
        bundle | {"memory": grown[name]} if name in grown else bundle
        for bundle, name in zip(template["bundles"], names, strict=False)
    ]
    rerun = RerunSpec(
        trial=trial.name,
        seed=seed_in_job(job.spec, job.id, trial.number),
        checkpoint=Origin(path=start.path, step=start.step) if start else None,
        saves_at_exit=bool(status.checkpoint and status.attempt and not status.sdk),
    )
    spec = {
        # It is to run to its end, and to have a result, whatever its values are.
        "objective": {
            key: value for key, value in given["objective"].items() if key not in ("goal", "constraints")
        },
        "parameters": given["parameters"],
        "search": {"startWith": [job.ordered(trial.params)]},
        "maxTrials": 1,
        "maxSteps": max_steps or job.spec.max_steps,
        "placement": given.get("placement"),
        "rerun": rerun.model_dump(mode="json", exclude_defaults=True),
        "trialTemplate": template,
    }
    return {key: value for key, value in spec.items() if value is not None}
