"""Makes a workload of a TuningJob or a TrialGroup as the API server holds it. ValueError says why not."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from trialyard.api import limits
from trialyard.api.base import Json, Params
from trialyard.api.names import QUEUE_LABEL, QUEUE_PRIORITY_LABEL, RESULT_ANNOTATION
from trialyard.api.nulls import spec_with_nulls
from trialyard.api.placeholders import unknown_parameters
from trialyard.api.problems import dotted
from trialyard.api.status import JobPhase, TrialGroupStatus, TrialPhase, TuningJobStatus
from trialyard.api.times import epoch, stamp
from trialyard.api.trialgroup import TrialGroupSpec, TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.manifests.commands import check_commands, dangling_options
from trialyard.manifests.definition import Access, Definition
from trialyard.manifests.seeds import job_seed
from trialyard.model import conditions, identity, learning, record
from trialyard.model.job import Job
from trialyard.model.pods import Pods
from trialyard.model.restart import TrialLoaded
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload
from trialyard.tuning.search.added import split_added
from trialyard.tuning.search.space import restore_types, sample_params

INVALID_SPEC = "InvalidSpec"
_DEEPEST_TEMPLATE = 64
_COPY = "its result comes from an annotation, and is that of when the manifest was saved; nothing was run"
_LOST = (
    "it was restored in mid-job without its status, so nobody knows which trials had finished. Nothing was "
    "run or removed. Restore it again with the statuses of TuningJobs and TrialGroups, or delete it and "
    "apply its manifest to start anew"
)


def load_job(item: Json, pods: Pods, access: Access, has_trials: bool = True) -> Job:
    metadata, (spec, appended) = (
        item["metadata"],
        _spec_of(item, item.get("status", {}).get("startingPoints")),
    )
    _check_template(spec.trial_template, [each.name for each in spec.parameters], "spec.trialTemplate")
    _check_new(item, spec)
    fingerprint = identity.fingerprint(metadata["name"], spec, appended)
    uid, created = metadata["uid"], epoch(metadata["creationTimestamp"])
    job_id, status = (
        identity.earlier_id(item, fingerprint) or uid,
        TuningJobStatus.model_validate(item.get("status", {})),
    )
    if job_id != uid and not item.get("status"):
        if result := identity.annotated_result(item):
            # Nothing is removed on the word of a copy.
            status = TuningJobStatus.model_validate_json(result).model_copy(update={"swept": True})
            spec, appended = _spec_of(item, status.starting_points)
            conditions.set_condition(
                status.conditions, conditions.RESULT_RESTORED, "NoStatus", _COPY, created
            )
        elif has_trials:
            conditions.set_condition(
                status.conditions, conditions.WILL_FAIL, conditions.STATUS_LOST, _LOST, created
            )
        else:
            job_id = uid
    for path, message in () if item.get("status") else dangling_options(spec):
        said = f"{dotted(path)}: {message}"
        conditions.set_condition(status.conditions, conditions.DANGLING_OPTION, "Inactive", said, created)
    names = metadata["namespace"], metadata["name"], uid, job_id
    definition = Definition(
        "TuningJob",
        *names,
        spec.trial_template,
        spec.placement,
        sample_params(spec.parameters),
        access,
        objective=spec.objective,
    )
    job = Job(
        _queued(definition, metadata),
        pods,
        created,
        job_seed(spec, job_id),
        spec,
        item["spec"]["trialTemplate"],
        status,
    )
    job.generation, job.fingerprint, job.appended = metadata["generation"], fingerprint, appended
    status.starting_points = len(spec.search.start_with)
    record.check(job.status)
    if status.learned:
        job.learn(learning.unpacked(status.learned))
    return job


def _spec_of(item: Json, starting_points: int | None) -> tuple[TuningJobSpec, list[Params]]:
    written, appended = split_added(spec_with_nulls(item), starting_points)
    return TuningJobSpec.model_validate(written), appended


def load_alone(item: Json, pods: Pods, access: Access) -> Workload:
    metadata, spec = item["metadata"], TrialGroupSpec.model_validate(spec_with_nulls(item))
    _check_template(spec, list(spec.params), "spec")
    _check_new(item, spec)
    fingerprint = identity.fingerprint(metadata["name"], spec)
    earlier, result = identity.earlier_id(item, fingerprint), identity.annotated_result(item)
    # With neither a status nor a result it starts anew, in a folder of its own.
    group_id = earlier if earlier and (item.get("status") or result) else metadata["uid"]
    names = metadata["namespace"], metadata["name"], metadata["uid"], group_id
    definition = Definition("TrialGroup", *names, spec, None, spec.params, access)
    workload = Workload(
        _queued(definition, metadata), pods, epoch(metadata["creationTimestamp"]), job_seed(None, group_id)
    )
    workload.fingerprint = fingerprint
    if result and definition.was_restored and not item.get("status"):
        workload.restored_result = TrialGroupStatus.model_validate_json(result)
        if not workload.restored_result.phase.ended:
            raise ValueError(f"metadata.annotations: {RESULT_ANNOTATION} is not a result; remove it")
    return workload


def _queued(definition: Definition, metadata: Json) -> Definition:
    labels = metadata.get("labels") or {}
    return replace(
        definition, queue=labels.get(QUEUE_LABEL, ""), queue_priority=labels.get(QUEUE_PRIORITY_LABEL, "")
    )


def load_trial(workload: Workload, index: int, item: Json) -> TrialLoaded:
    metadata, status = item["metadata"], TrialGroupStatus.model_validate(item.get("status", {}))
    params = workload.definition.sample_params
    if isinstance(workload, Job):
        params = item["spec"].get("params", {})
        params = restore_types(workload.spec.parameters, params if status.params is None else status.params)
    return TrialLoaded(Trial(metadata["name"], index, status, workload, metadata["uid"]), params)


def invalid_status(is_job: bool, message: str, now: float) -> Json:
    """For an object that the API server took but that cannot run."""
    job = TuningJobStatus(phase=JobPhase.FAILED)
    status = (
        job if is_job else TrialGroupStatus(phase=TrialPhase.FAILED, reason=INVALID_SPEC, message=message)
    )
    status.completion_time = stamp(now)
    conditions.set_condition(status.conditions, conditions.FAILED, INVALID_SPEC, message, now)
    return status.to_json()


def admit(item: Json, memory_held: int) -> int:
    """Comes before loading, and costs little. Returns what it adds to the memory that its namespace holds."""
    status = item.get("status", {})
    if "startTime" not in status and any(
        each["reason"] == INVALID_SPEC for each in status.get("conditions", ())
    ):
        raise ValueError("it has been refused")
    memory = limits.extra_memory(item["spec"])
    if memory and not status and memory_held + memory > limits.MAX_NAMESPACE_MEMORY:
        needed, most = -(-(memory_held + memory) // limits.MIB), limits.MAX_NAMESPACE_MEMORY // limits.MIB
        raise ValueError(
            f"spec: with it, the large manifests in this namespace would take {needed} MiB of the operator's "
            f"memory, and the limit is {most} MiB; make it smaller or delete finished jobs, and apply it anew"
        )
    return memory


def _check_new(item: Json, spec: TuningJobSpec | TrialGroupSpec) -> None:
    """What an earlier release has taken up goes on."""
    if item.get("status"):
        return
    if over := limits.exceeded(spec):
        raise ValueError(f"{dotted(over[0])}: {over[1]}")
    check_commands(spec)


def _check_template(template: TrialTemplate, known: Sequence[str], path: str) -> None:
    level: list[object] = [template.pod_template]
    for _ in range(_DEEPEST_TEMPLATE):
        nested = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        level = list(chain.from_iterable(nested))
    if level:
        raise ValueError(f"{path}.podTemplate: is nested more than {_DEEPEST_TEMPLATE} levels deep")
    for field, name in unknown_parameters(template, known):
        listed = ", ".join(known[:20]) or "none"
        raise ValueError(
            f"{path}.{dotted(field)}: ${{params.{name}}} names no parameter; the parameters are: {listed}"
        )
