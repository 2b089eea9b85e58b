"""A trial's pods: the user's podTemplate, completed. Resources and placement are added by `constraints`."""

import copy
from collections.abc import Iterable

from trialyard.api import names
from trialyard.api.base import Json, Params
from trialyard.api.placeholders import substitute
from trialyard.api.status import Member
from trialyard.api.trialgroup import EnvVar
from trialyard.manifests.code import add_code, code_variables
from trialyard.manifests.commands import command_and_args
from trialyard.manifests.definition import AMENDABLE, Definition, owner_reference
from trialyard.manifests.devices import SHM_VOLUME
from trialyard.manifests.distributed import count_devices, peer_variables
from trialyard.manifests.files import add_files
from trialyard.manifests.launch import Launch
from trialyard.manifests.layout import Layout
from trialyard.manifests.sidecar import add_sidecar
from trialyard.manifests.variables import CREDENTIALS_DIR, pod_outlives_trial, trial_variables
from trialyard.manifests.volume_pods import STORAGE_VOLUME, restore_check, storage_volume

_CA_ANNOTATION = f"{names.GROUP}/ca"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_TOKEN_SECONDS = 3600


class BadTemplate(Exception):
    """podTemplate is not shaped like a pod template."""


def trial_pod(
    launch: Launch,
    member: Member,
    gpus: int = 0,
    gpu_fraction: float | None = None,
    quantities: Iterable[tuple[str, str]] = (),
) -> Json:
    """`quantities` are what its bundle asks for beside `gpu`."""
    try:
        return _trial_pod(launch, member, gpus, gpu_fraction, dict(quantities))
    except (AttributeError, TypeError) as error:
        raise BadTemplate(f"podTemplate is not shaped like a pod template: {error}") from error


def sample_pod(definition: Definition, bundle_index: int) -> Json:
    """A pod like the bundle's real ones, for a dry run."""
    member = Member(name=f"{definition.stem}-sample", bundle=bundle_index, node="")
    launch = Launch(definition, definition.stem, definition.uid, 1, definition.sample_params, 0, [member])
    pod = trial_pod(launch, member)
    # Kueue's webhook refuses a pod whose owner does not exist.
    pod["metadata"]["ownerReferences"] = [definition.reference()]
    return pod


def headless_service(launch: Launch) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": launch.service,
            "labels": {names.OWNER_LABEL: launch.definition.uid, names.TRIAL_LABEL: launch.trial},
            "ownerReferences": [owner_reference("TrialGroup", launch.trial, launch.trial_uid)],
        },
        "spec": {
            "clusterIP": "None",
            # Peers look each other up before any of them is ready.
            "publishNotReadyAddresses": True,
            "selector": {names.OWNER_LABEL: launch.definition.uid, names.TRIAL_LABEL: launch.trial},
        },
    }


def _trial_pod(
    launch: Launch, member: Member, gpus: int, gpu_fraction: float | None, quantities: Json
) -> Json:
    pod: Json = copy.deepcopy(launch.definition.template.pod_template or {})
    pod.update(apiVersion="v1", kind="Pod", metadata=_metadata(launch, member, pod.get("metadata") or {}))
    spec = pod["spec"] = pod.get("spec") or {}
    spec["restartPolicy"] = "Never"
    if spec.get("terminationGracePeriodSeconds") is None:
        spec["terminationGracePeriodSeconds"] = launch.grace_seconds
    if not spec.get("hostPID"):
        # As PID 1 a program with no handler would ignore SIGTERM, and hold its room until killed.
        spec.setdefault("shareProcessNamespace", True)
    if launch.is_group:
        spec.update(hostname=launch.hostname(member.bundle, member.index), subdomain=launch.service)

    given = spec.get("containers") or []
    container: Json = next((each for each in given if each.get("name") == names.TRIAL_CONTAINER), {})
    spec["containers"] = [container, *(each for each in given if each is not container)]
    _drop_restarts(spec)
    resources = container.get("resources") or {}
    asked = (resources.get("requests") or {}) | (resources.get("limits") or {}) | quantities
    devices = gpus or count_devices(launch.definition.template.bundles[member.bundle], asked)
    variables = {"PYTHONUNBUFFERED": "1"} | peer_variables(launch, member, devices)
    variables |= trial_variables(launch, gpu_fraction or gpus)
    variables |= code_variables(launch.definition)
    _set_program(container, launch, member.bundle, variables)
    _mount_volumes(spec, container, launch)
    add_files(pod, container, launch)
    _add_init_containers(spec, container, launch, member)
    return pod


def _add_init_containers(spec: Json, trial: Json, launch: Launch, member: Member) -> None:
    given = spec.pop("initContainers", None) or []
    amendments = {each["name"]: each for each in given if each.get("name") in AMENDABLE}
    inits = spec["initContainers"] = [each for each in given if each.get("name") not in AMENDABLE]
    add_code(spec, trial, launch.definition)
    if launch.rank(member) is not None:
        add_sidecar(spec, trial, launch.definition)
    if launch.check_restore and launch.restore_dir:
        inits.insert(0, restore_check(launch.definition, launch.restore_dir, trial))
    for each in inits:
        each |= amendments.get(each.get("name"), {})
    if not inits:
        del spec["initContainers"]


def _drop_restarts(spec: Json) -> None:
    """The kubelet's restarts would escape `retries`. A sidecar may still restart itself, but no other."""
    trial, *sidecars = spec["containers"]
    for init in spec.get("initContainers") or ():
        if init.get("restartPolicy") == "Always":
            sidecars.append(init)
        else:
            _without_restarts(init)
    _without_restarts(trial)
    for sidecar in sidecars:
        if rules := sidecar.get("restartPolicyRules"):
            sidecar["restartPolicyRules"] = [each for each in rules if each.get("action") == "Restart"]


def _without_restarts(container: Json) -> None:
    container.pop("restartPolicy", None)
    container.pop("restartPolicyRules", None)


def _metadata(launch: Launch, member: Member, given: Json) -> Json:
    definition, rank = launch.definition, launch.rank(member)
    labels = {
        names.OWNER_LABEL: definition.uid,
        names.ROLE_LABEL: names.TRIAL_ROLE,
        names.JOB_LABEL: definition.job_name,
        names.TRIAL_LABEL: launch.trial,
        names.ATTEMPT_LABEL: str(launch.attempt),
        names.BUNDLE_LABEL: definition.template.bundle_name(member.bundle),
        names.RANK_LABEL: "" if rank is None else str(rank),
    }
    annotations = {_DEFAULT_CONTAINER: names.TRIAL_CONTAINER} | (given.get("annotations") or {})
    if definition.access.ca_certificate:
        annotations[_CA_ANNOTATION] = definition.access.ca_certificate
    own = dict(given.get("labels") or {})
    if definition.queue:
        # With it Kueue would admit each pod once more.
        own.pop(names.QUEUE_LABEL, None)
    trial = owner_reference("TrialGroup", launch.trial, launch.trial_uid)
    return {
        **given,
        "name": member.name,
        "namespace": definition.namespace,
        "labels": own | {key: value for key, value in labels.items() if value},
        "annotations": annotations,
        "ownerReferences": [definition.reference() if pod_outlives_trial(definition) else trial],
    }


def _set_program(container: Json, launch: Launch, position: int, variables: dict[str, str]) -> None:
    template = launch.definition.template
    bundle = template.bundles[position]
    container["name"] = names.TRIAL_CONTAINER
    if image := bundle.image or template.image:
        container["image"] = image
    container.update(command_and_args(template, position, launch.params))

    # Ours come first, so that the user's can name them as $(NAME), or replace them.
    ours = [{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()]
    theirs = [*(container.get("env") or []), *_user_variables([*template.env, *bundle.env], launch.params)]
    container["env"] = list({variable.get("name"): variable for variable in [*ours, *theirs]}.values())


def _user_variables(env: list[EnvVar], params: Params) -> Iterable[Json]:
    for variable in env:
        if variable.value is None:
            yield variable.to_json()
        elif (value := substitute(variable.value, params)) is not None:
            yield {"name": variable.name, "value": value}


def _mount_volumes(spec: Json, container: Json, launch: Launch) -> None:
    volumes = spec["volumes"] = spec.get("volumes") or []
    mounts = container["volumeMounts"] = container.get("volumeMounts") or []

    token = {"audience": names.TOKEN_AUDIENCE, "expirationSeconds": _TOKEN_SECONDS, "path": "token"}
    sources: list[Json] = [{"serviceAccountToken": token}]
    if launch.definition.access.ca_certificate:
        field = {"fieldPath": f"metadata.annotations['{_CA_ANNOTATION}']"}
        sources.append({"downwardAPI": {"items": [{"path": "ca.crt", "fieldRef": field}]}})
    volumes.append({"name": "trialyard-credentials", "projected": {"sources": sources}})
    mounts.append({"name": "trialyard-credentials", "mountPath": CREDENTIALS_DIR, "readOnly": True})

    if not any(mount.get("mountPath") == "/dev/shm" for mount in mounts):
        # The default 64 MiB is too little for PyTorch's data loaders and NCCL.
        volumes.append({"name": SHM_VOLUME, "emptyDir": {"medium": "Memory"}})
        mounts.append({"name": SHM_VOLUME, "mountPath": "/dev/shm"})

    layout = Layout.of(launch.definition)
    if layout and layout.url:
        if not any(mount.get("mountPath") == layout.mount for mount in mounts):
            volumes.append({"name": STORAGE_VOLUME, "emptyDir": {}})
            mounts.append({"name": STORAGE_VOLUME, "mountPath": layout.mount})
    elif layout:
        volumes.append(storage_volume(launch.definition))
        mounts.append({"name": STORAGE_VOLUME, "mountPath": layout.mount})
        # The kubelet creates a subPath, so these folders exist even for an image with no mkdir.
        made = {
            "trial": layout.trial_dir(launch.trial),
            "checkpoint": launch.checkpoint_dir,
        }
        mounts += [
            {"name": STORAGE_VOLUME, "mountPath": f"/var/run/trialyard/{name}", "subPath": path}
            for name, path in made.items()
            if path
        ]
