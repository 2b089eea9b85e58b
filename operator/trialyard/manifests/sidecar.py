"""What `objective.source` adds to a pod: a folder for the program, and a sidecar that reads it."""

import json
from collections.abc import Iterator
from posixpath import basename, dirname, join, normpath

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.objective import STEP_NAMES, Objective, Source
from trialyard.api.rules import Violation
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.manifests.code import COPY_VOLUME
from trialyard.manifests.definition import LIKE_TRIAL, PREPARE, Definition, trial_container

OUTPUT_DIR = "/var/run/trialyard/output"
_OUTPUT_VOLUME, _SOURCE_VOLUME = "trialyard-output", "trialyard-source"
_COPY = "/var/run/trialyard/copy"
# Only the container knows its image's working directory. What cannot be read, the program could not read.
_COPY_IF_THERE = '[ . -ef "$1" ] || exit 0; cp -RP . "$2"; rm -f "$2/$3"'
_SYSTEM_FOLDERS = ("/", "/bin", "/dev", "/etc", "/lib", "/opt", "/usr", "/usr/local", "/var", "/var/run")


def sidecar_arguments(objective: Objective) -> tuple[str, list[str], list[str]]:
    """The kind of source, the metrics that the job needs, and the names that a step may have."""
    of_file = "text" if objective.pattern else "file"
    kind = "tensorboard" if objective.source and objective.source.tensorboard else of_file
    steps = [objective.step_metric.lower()] if objective.step_metric else list(STEP_NAMES)
    return kind, [objective.metric, *objective.further_metrics], steps


def add_sidecar(spec: Json, trial: Json, definition: Definition) -> None:
    objective = definition.objective
    if objective is None or objective.source is None:
        return
    spec["volumes"].append({"name": _OUTPUT_VOLUME, "emptyDir": {}})
    trial["volumeMounts"].append({"name": _OUTPUT_VOLUME, "mountPath": OUTPUT_DIR})
    folder = _folder(objective.source)
    if (mount := _mount_over(trial, folder)) is None:
        mount = {"name": _SOURCE_VOLUME, "mountPath": folder}
        spec["volumes"].append({"name": _SOURCE_VOLUME, "emptyDir": {}})
        trial["volumeMounts"].append(mount)
    if preparation := _preparation(trial, objective.source, mount):
        spec["initContainers"].append(preparation)
    kind, *wanted = sidecar_arguments(objective)
    arguments = [kind, normpath(join(OUTPUT_DIR, objective.source.path)), json.dumps(wanted)]
    # As the program's user where that is known, in case its files are private.
    users = ((each.get("securityContext") or {}).get("runAsUser") for each in (trial, spec))
    user = next((each for each in users if each is not None), None)
    # A quota on limits.cpu refuses a pod unless every container has one.
    limited = "cpu" in ((trial.get("resources") or {}).get("limits") or ())
    limits = {"memory": "128Mi"} | ({"cpu": "200m"} if limited else {})
    sidecar: Json = {
        "name": names.SOURCE_CONTAINER,
        "image": definition.access.sidecar_image,
        "imagePullPolicy": "IfNotPresent",
        "restartPolicy": "Always",
        # A program may end before Python has started, and the signal must then wait.
        "command": ["env", "--block-signal=TERM", "python", "-m", "trialyard.sidecar"],
        "args": [each.replace("$", "$$") for each in arguments],
        "volumeMounts": [mount | {"readOnly": True}],
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": limits},
        "securityContext": {
            **({} if user is None else {"runAsUser": user}),
            "runAsNonRoot": user != 0,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    spec["initContainers"].append(sidecar)


def _preparation(trial: Json, source: Source, mount: Json) -> Json | None:
    """For a file in the working directory, which must keep the program but lose a file of an earlier run."""
    folder = _folder(source)
    if not _is_one_file(source):
        return None
    if mount["name"] == COPY_VOLUME:
        script, arguments = 'rm -f "$1"', [source.path]
    elif mount["name"] == _SOURCE_VOLUME and normpath(trial.get("workingDir") or folder) == folder:
        script, arguments = _COPY_IF_THERE, [folder, _COPY, basename(source.path)]
        mount = mount | {"mountPath": _COPY}
    else:
        return None
    return {
        "name": PREPARE,
        **{key: trial[key] for key in (*LIKE_TRIAL, "workingDir") if key in trial},
        "command": [word.replace("$", "$$") for word in ("sh", "-c", script, "sh", *arguments)],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [mount],
    }


def source_problems(spec: TuningJobSpec) -> Iterator[Violation]:
    source, template = spec.objective.source, spec.trial_template
    if source is None or not source.path.startswith("/"):
        return
    at, folder, trial = ("spec", "objective", "source"), _folder(source), trial_container(template)
    advice = "have the program write under $(TRIALYARD_OUTPUT_DIR), and give a relative path"
    mount = _mount_over(trial, folder)
    volumes = ((template.pod_template or {}).get("spec") or {}).get("volumes") or ()
    own = [each.get("name") for each in volumes if {"emptyDir", "ephemeral"} & each.keys()]
    commands = (template.command, *(bundle.command for bundle in template.bundles))
    programs = [word for each in commands for word in (each or ())[:2] if word != source.path and "." in word]
    working_dir = "" if template.code else trial.get("workingDir") or ""
    is_copied = _is_one_file(source) and normpath(working_dir) == folder
    needed = () if is_copied else (working_dir, *programs)
    if (template.storage and _is_under(folder, template.storage.mount_path)) or (
        mount and mount.get("name") not in own
    ):
        yield at, f"{source.path} is on a volume that all trials share, so their reports would mix; {advice}"
    elif not mount and (folder in _SYSTEM_FOLDERS or any(_is_under(each, folder) for each in needed)):
        yield (
            at,
            f"an empty folder is mounted at {folder}, and would hide what the program needs there; {advice}",
        )


def _is_one_file(source: Source) -> bool:
    return not source.tensorboard and "*" not in source.path


def _folder(source: Source) -> str:
    """The deepest one that is sure to hold it."""
    path = normpath(join(OUTPUT_DIR, source.path))
    return path if source.tensorboard and "*" not in path else dirname(path.partition("*")[0])


def _mount_over(container: Json, folder: str) -> Json | None:
    mounts = (
        each
        for each in container.get("volumeMounts") or ()
        if _is_under(folder, each.get("mountPath") or "-")
    )
    return max(mounts, key=lambda mount: len(mount["mountPath"]), default=None)


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{normpath(folder).rstrip('/')}/")
