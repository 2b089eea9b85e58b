"""What a user does to a job. Each is one patch that kubectl could send, and returns a sentence on it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import cast

from pydantic import ValidationError

from trialyard.api.base import Json, Value
from trialyard.api.fields import MAX_TRIALS, Quantity
from trialyard.api.placeholders import format_value
from trialyard.api.problems import explain
from trialyard.api.status import TrialPhase
from trialyard.api.steering import Retry
from trialyard.api.suggestions import did_you_mean
from trialyard.client.cluster import Cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.target import Target
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind
from trialyard.model.added_points import completed
from trialyard.model.retries import can_retry, was_cut_off
from trialyard.results.cluster import read_trials
from trialyard.results.job import Job, Trial
from trialyard.results.text import assignments, plural

_TRIES = 5


async def suspend(api: Api, namespace: str, name: str) -> str:
    job = await _job(api, namespace, name)
    if job.ended:
        raise TrialyardError(f"{name} has ended as {job.status.phase}, so there is nothing to suspend")
    await _patch(api, TUNING_JOB, job.stored, {"suspend": True})
    return f"{name} is being suspended: its trials save, give up their pods and wait."


async def resume(api: Api, namespace: str, name: str) -> str:
    """Undoes `suspend` and `stop`."""
    job = await _job(api, namespace, name)
    if job.ended and not job.spec.stop:
        raise TrialyardError(
            f"{name} has ended as {job.status.phase}; to go on, raise maxTrials, retry or add"
        )
    if not (job.spec.suspend or job.spec.stop):
        return f"{name} is not suspended."
    await _patch(api, TUNING_JOB, job.stored, {"suspend": False, "stop": False})
    return f"{name} goes on with the trials that it has not started." if job.spec.stop else f"{name} goes on."


async def stop(api: Api, namespace: str, name: str) -> str:
    """`name` is a job's or a trial's."""
    kind, stored = await Cluster(api, namespace, Target()).job_or_trial(name)
    if Job.read(stored).ended if kind == TUNING_JOB else Trial.read(stored).status.phase.ended:
        return f"{name} has ended already, as {stored['status']['phase']}."
    await _patch(api, kind, stored, {"stop": True})
    if kind == TRIAL_GROUP:
        return f"{name} is being stopped."
    return f"{name} is being stopped: its trials save, and it ends with the best that it has."


async def retry(
    api: Api, namespace: str, name: str, trials: Sequence[str] = (), memory: Quantity | None = None
) -> str:
    """A trial goes by its name or its number. With none, all that failed are run again."""
    job = await _job(api, namespace, name)
    # The failure of a run of `confirm` counts against its point, and stands.
    known = [each for each in await read_trials(api, job, whole=False) if each.number < MAX_TRIALS]
    named = list({each.name: each for each in (_trial(job, known, word) for word in trials)}.values())
    for trial in named:
        resized = memory is not None and trial.status.memory and trial.status.phase is TrialPhase.PENDING
        if not (can_retry(trial.status) or resized):
            again = f"; `trialyard rerun {trial.name}` runs it again" if trial.status.phase.ended else ""
            raise TrialyardError(
                f"{trial.name} is {trial.status.phase}, and only a failed trial is retried{again}"
            )
    chosen = {each.name for each in named or known if named or can_retry(each.status)}
    if not chosen:
        deleted = "; the TrialGroups of those that did were deleted" if job.status.trials.failed else ""
        raise TrialyardError(f"{name} has no trial that failed{deleted}")
    left = sum(each.status.phase is TrialPhase.FAILED and each.name not in chosen for each in known)
    if (most := job.spec.max_failed_trials) is not None and left > most:
        raise TrialyardError(
            f"{plural(left, 'other trial')} failed too, and maxFailedTrials is {most}: "
            "retry them all, or raise it"
        )
    try:
        request = Retry(trials=[each.name for each in named], memory=memory)
    except ValidationError as error:
        raise TrialyardError(explain(error, Retry, ())) from error
    entry = request.model_dump(mode="json", exclude_defaults=True)
    count = len(chosen | {each.name for each in known if was_cut_off(each.status)})
    remark = await _append(api, job, count, lambda spec: {"retry": [*spec.get("retry", ()), entry]})
    size = "" if memory is None else f", with {memory} of memory"
    return f"{plural(count, 'trial')} of {name} will run again{size}{remark}."


async def add(
    api: Api, namespace: str, name: str, point: Mapping[str, Value], *, as_text: bool = False
) -> str:
    """With `as_text`, the values are as typed on a command line."""
    job = await _job(api, namespace, name)
    given = {key: _parsed(job, key, str(value)) if as_text else value for key, value in point.items()}
    if not given:
        raise TrialyardError("the point is empty; to draw one more trial, raise maxTrials")
    try:
        completed(job.spec, given, 0)
    except ValueError as error:
        raise TrialyardError(f"cannot add this point: {error}") from error

    def grown(spec: Json) -> Json:
        return {"search/startWith": [*spec["search"].get("startWith", ()), given]}

    return f"{name} tries {assignments(given)} next{await _append(api, job, 1, grown)}."


def _parsed(job: Job, name: str, text: str) -> Value:
    choices = next((each.values for each in job.spec.parameters if each.name == name), None) or ()
    for choice in choices:
        if format_value(choice) == text:
            return choice
    for parse in (json.loads, float):
        with suppress(ValueError, RecursionError):
            return cast(Value, parse(text))
    return text


async def _append(api: Api, job: Job, trials: int, grown: Callable[[Json], Json]) -> str:
    """`grown` gives the fields to set in the spec as it is. Returns what else the user should know."""
    stored, more, remark = job.stored, dict[str, object](stop=False), ""
    if budget := job.spec.max_total_steps:
        length = job.spec.max_steps or (job.status.best and job.status.best.step) or 1
        # What is left may be promised to the trials that run.
        spent = job.status.total_steps or 0
        taken = max(spent, min(spent + job.status.trials.running * length, budget))
        if (needed := math.ceil(taken + trials * length)) > budget:
            more["maxTotalSteps"] = needed
            remark = (
                f"; maxTotalSteps is raised to {needed:,} for that, and steps left over may go to new trials"
            )
    # The server refuses a patch that would drop an entry which another has just appended.
    for tries_left in reversed(range(_TRIES)):
        try:
            await _patch(api, TUNING_JOB, stored, grown(stored["spec"]) | more)
            break
        except ApiError as error:
            if "can only grow" not in error.message or not tries_left:
                raise
        stored = await api.get(TUNING_JOB, job.namespace, job.name)
    return (", once the job is resumed" if job.spec.suspend else "") + remark


async def _job(api: Api, namespace: str, name: str) -> Job:
    return Job.read(await Cluster(api, namespace, Target()).get(TUNING_JOB, name))


def _trial(job: Job, known: Sequence[Trial], word: str) -> Trial:
    if found := next((each for each in known if word in (each.name, str(each.number))), None):
        return found
    hint = did_you_mean(word, [each.name for each in known[:1000]])
    raise TrialyardError(f"{job.name} has no trial {word!r}{hint}")


async def _patch(api: Api, kind: Kind, stored: Json, fields: Json) -> None:
    """`fields` go by their paths in the spec. A merge patch would drop each null from a point."""
    metadata = stored["metadata"]
    # The UID makes the server refuse it for a later object of the same name.
    values = {"/metadata/uid": metadata["uid"]} | {f"/spec/{path}": value for path, value in fields.items()}
    patch = [{"op": "add", "path": path, "value": value} for path, value in values.items()]
    spec = (await api.patch(kind, metadata["namespace"], metadata["name"], patch))["spec"]
    if dropped := [path for path, value in fields.items() if value and path.partition("/")[0] not in spec]:
        raise TrialyardError(f"this cluster's CRDs have no spec.{dropped[0]}: upgrade Trialyard there")
