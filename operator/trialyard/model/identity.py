"""What a job or a lone TrialGroup is known by when its UID changes, as when a backup is restored.

A backup keeps annotations but may drop statuses, so the id and a result stand in both.
"""

import json
import re
from collections.abc import Iterator, Sequence

from trialyard.api import names
from trialyard.api.base import Json, Params
from trialyard.api.trialgroup import TrialGroupSpec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.model.job import Job
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload

# All of an object's annotations may take 256 KiB, and kubectl keeps the manifest in one.
_LONGEST_RESULT = 100_000
_DETAIL = ("top", "confirmation", "succeeded_indexes", "stopped_indexes")
_TRIAL_NAME = re.compile(r".+-[0-9a-f]{5}-\d+")
_POD_NAME_END = re.compile(r"-(?:\d+(?:-\d+){0,2}|(cleanup|placeholder)-[-0-9a-f]+)")


def pod_stems(name: str) -> Iterator[tuple[str, str]]:
    """The stems from which this pod's name could have been made, the longest first, each with its role."""
    for found in reversed(list(re.finditer(r"-[0-9a-f]{5}(?=-)", name))):
        if end := _POD_NAME_END.fullmatch(name, found.end()):
            yield name[: found.end()], end[1] or names.TRIAL_ROLE


def job_of(group: Json) -> str | None:
    """The name of the job whose trial this TrialGroup is. Owner references may have been dropped."""
    metadata = group["metadata"]
    job: str | None = metadata.get("labels", {}).get(names.JOB_LABEL)
    for owner in metadata.get("ownerReferences", ()):
        if (owner["apiVersion"], owner["kind"]) == (names.API_VERSION, "TuningJob"):
            return str(owner["name"])
    return job if job and _TRIAL_NAME.fullmatch(metadata["name"]) else None


def annotated_id(item: Json) -> str:
    text: str = item["metadata"].get("annotations", {}).get(names.ID_ANNOTATION, "")
    return text.partition("/")[0]


def earlier_id(item: Json, fingerprint: str) -> str | None:
    """None for a new job, and for a copy of another's manifest that is renamed or does other work."""
    metadata, annotated = item["metadata"], annotated_id(item)
    if stored := item.get("status", {}).get("id"):
        return str(stored)
    if annotated in ("", metadata["uid"]):
        return annotated or None
    return annotated if metadata["annotations"][names.ID_ANNOTATION] == f"{annotated}/{fingerprint}" else None


def is_restored(item: Json) -> bool:
    """Whether it is an earlier job under a new UID, which no operator has taken up yet."""
    uid = item["metadata"]["uid"]
    # Its status, if it is to get one, decides: the manifest may have been changed as it was restored.
    earlier = item.get("status", {}).get("id") or annotated_id(item)
    return is_new_object(earlier, item.get("status", {}).get("observedUid"), uid)


def is_new_object(earlier: str | None, observed_uid: str | None, uid: str) -> bool:
    """Whether it was known by another UID, and no status has been written for this one."""
    return bool(earlier) and uid not in (earlier, observed_uid)


def awaits_status(lone: Json) -> bool:
    """Whether it is an earlier TrialGroup under a new UID, whose status may yet be restored."""
    return is_new_object(annotated_id(lone), None, lone["metadata"]["uid"]) and not lone.get("status")


def annotated_result(item: Json) -> str | None:
    return item["metadata"].get("annotations", {}).get(names.RESULT_ANNOTATION) or None


def annotations(workload: Workload) -> dict[str, str | None]:
    result = None
    if workload.finished and not workload.unsettled:
        status = workload.status if isinstance(workload, Job) else workload.trials[0].status
        for left_out in (set(), {"learned"}, {"learned", "front", *_DETAIL}):
            text = status.model_dump_json(exclude_none=True, exclude=left_out)
            result = result or (text if len(text) <= _LONGEST_RESULT else None)
    return {
        names.ID_ANNOTATION: f"{workload.definition.id}/{workload.fingerprint}",
        names.RESULT_ANNOTATION: result,
    }


def trial_labels(job: Job, trial: Trial) -> dict[str, str]:
    labels = {names.JOB_LABEL: job.definition.name}
    return labels | {names.CONFIRMS_LABEL: job.point_of(trial).trial} if trial.is_rerun else labels


def trial_annotations(job: Job) -> dict[str, str]:
    """What a trial needs to go on to its end if its job is deleted with `--cascade=orphan`."""
    objective = job.objective.model_dump(mode="json", exclude_defaults=True)
    of_job = {"id": job.definition.id, "objective": objective, "maxSteps": job.max_steps}
    return {names.JOB_ANNOTATION: json.dumps(of_job, separators=(",", ":"))}


def stand_in_job(group: Json, uid: str) -> Json | None:
    """A TuningJob that is enough to see such a trial to its end."""
    metadata = group["metadata"]
    if not (annotated := metadata.get("annotations", {}).get(names.JOB_ANNOTATION)):
        return None
    of_job, params = json.loads(annotated), group["spec"].get("params", {})
    spec = {
        "objective": of_job["objective"],
        "maxSteps": of_job["maxSteps"],
        "maxTrials": 1,
        "parameters": [{"name": name, "type": "choice", "values": [value]} for name, value in params.items()],
        "trialTemplate": {
            key: value for key, value in group["spec"].items() if key not in ("params", "stop")
        },
    }
    return {
        "metadata": {**metadata, "name": job_of(group), "uid": uid},
        "spec": spec,
        "status": {"id": of_job["id"]},
    }


def result_file(job: Job) -> str:
    """What the volume says of its job's folder."""
    best = job.status.best and job.status.best.to_json()
    whose = {"namespace": job.namespace, "job": job.definition.name, "id": job.definition.id}
    phase = job.status.phase if job.finished else "Deleted"
    return json.dumps({**whose, "phase": phase, "best": best}, indent=2) + "\n"


def fingerprint(name: str, spec: TuningJobSpec | TrialGroupSpec, appended: Sequence[Params] = ()) -> str:
    """Of the work that it does, which a point `appended` to search.startWith adds to."""
    program: Json = dict.fromkeys(
        ("image", "command", "args", "pass_params", "files", "env", "bundles", "params"), True
    )
    program["code"] = {"hash"}
    job: Json = dict.fromkeys(
        ("objective", "parameters", "search", "scheduler", "max_steps", "confirm"), True
    )
    fixed = spec.model_dump(
        mode="json", include=job | program | {"trial_template": program}, exclude_defaults=True
    )
    if appended:
        fixed.setdefault("search", {}).setdefault("startWith", []).extend(appended)
    # It can be changed, and is of no use once read.
    if fixed.get("search", {}).pop("learnFrom", None) and not fixed["search"]:
        del fixed["search"]
    return names.short_hash(json.dumps([name, fixed], sort_keys=True), 12)
