"""`trialyard why`. It reads only a status, so one namespace's rights are enough."""

from dataclasses import dataclass

import click

from trialyard.api.base import Json
from trialyard.api.names import JOB_LABEL
from trialyard.api.reasons import WaitReason
from trialyard.api.status import TrialGroupStatus, TrialPhase, TuningJobStatus, Waiting
from trialyard.cli.console import show, show_json
from trialyard.cli.errors import Failure
from trialyard.cli.options import Target, cluster_options, complete_names, output_option
from trialyard.cli.wait_table import show_wait
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.results.cluster import read_trials
from trialyard.results.job import Job
from trialyard.results.summary import undrawn_note

_UNSEEN = "The operator has not looked at it yet. If this lasts, check that the operator is running."


@dataclass(frozen=True)
class _Answer:
    kind: str
    phase: str
    summary: str = ""
    waiting: Waiting | None = None
    # Why it has ended or stands still, where that is not a wait for room.
    reason: str | None = None
    message: str | None = None
    note: str | None = None


@click.command("why")
@click.argument("name", shell_complete=complete_names("TuningJob", "TrialGroup"))
@output_option()
@cluster_options
def command(name: str, output: str, target: Target) -> None:
    """Say why a job's trials wait, and what each node lacks.

    NAME is a TuningJob or a TrialGroup.
    """
    answer = in_cluster(target, lambda cluster: _ask(cluster, name))
    waiting = answer.waiting
    if output == "json":
        show_json(
            {
                "kind": answer.kind,
                "name": name,
                "phase": answer.phase,
                "waiting": waiting is not None,
                "reason": waiting.reason if waiting else answer.reason,
                "message": waiting.message if waiting else answer.message,
                "nodes": [group.to_json() for group in waiting.nodes] if waiting else [],
                "note": answer.note,
            }
        )
        return
    show(f"{answer.kind} {name} is {answer.phase}{answer.summary}.")
    if answer.note and not (waiting and answer.note in waiting.message):
        show(answer.note)
    if waiting:
        show()
        show_wait(waiting)
    else:
        show(": ".join(filter(None, (answer.reason, answer.message))) or "Nothing waits for room.")


async def _ask(cluster: Cluster, name: str) -> _Answer:
    if job := await cluster.find(TUNING_JOB, name):
        return _about_job(job)
    group = await cluster.find(TRIAL_GROUP, name)
    if group is None:
        await _refuse_undrawn(cluster, name)
        raise Failure(
            f"no TuningJob or TrialGroup {name!r} in namespace {cluster.namespace!r}: "
            "`kubectl get tuningjobs,trialgroups` lists them, and -n picks another namespace"
        )
    parent = (group["metadata"].get("labels") or {}).get(JOB_LABEL)
    return _about_group(group, await cluster.find(TUNING_JOB, parent) if parent else None)


async def _refuse_undrawn(cluster: Cluster, name: str) -> None:
    """Raises if this is a name that a job with waiting trials would give to one."""
    if stored := await cluster.find(TUNING_JOB, name.rsplit("-", 2)[0]):
        job = Job.read(stored)
        trials = await read_trials(cluster.api, job, whole=False)
        if note := undrawn_note(job, trials, cluster.target.command("why", job.name)):
            raise Failure(f"{job.name} has no trial {name!r}. {note}")


def _about_job(job: Json) -> _Answer:
    status = TuningJobStatus.model_validate(job.get("status") or {})
    if not job.get("status"):
        return _Answer(TUNING_JOB.name, status.phase, message=_UNSEEN)
    summary = f": {status.trials.running} running, {status.trials.pending} pending"
    if status.fits_at_once is not None and not status.phase.ended:
        summary += f"; its pool holds {status.fits_at_once} at once"
    standing = (each for each in status.conditions if each.type in ("Complete", "Failed", "Suspended"))
    condition = next((each for each in standing if each.status == "True"), None)
    reason, message = (condition.reason, condition.message) if condition else (None, None)
    return _Answer(TUNING_JOB.name, status.phase, summary, status.waiting, reason, message, status.note)


def _about_group(group: Json, job: Json | None) -> _Answer:
    status = TrialGroupStatus.model_validate(group.get("status") or {})
    if not group.get("status"):
        return _Answer(TRIAL_GROUP.name, status.phase, message=_UNSEEN)
    waiting = status.waiting
    if waiting is None and status.phase is TrialPhase.PENDING and status.reason in tuple(WaitReason):
        waiting = Waiting(reason=WaitReason(status.reason), message=status.message or "")
        # A job keeps one table of nodes for all of its trials.
        of_job = _about_job(job).waiting if job else None
        if of_job and of_job.reason == waiting.reason and of_job.nodes:
            waiting = of_job
    return _Answer(TRIAL_GROUP.name, status.phase, "", waiting, status.reason, status.message)
