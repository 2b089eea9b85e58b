"""Short containers that look at the shared volume, which the operator never mounts."""

from collections.abc import Sequence
from dataclasses import dataclass

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.manifests.layout import Layout
from trialyard.manifests.workload import Workload

STORAGE_VOLUME = "trialyard-storage"
RESTORE_CHECK = "trialyard-check"
NOTHING_SAVED = 3

# `$$` is how a `$` gets past the kubelet.
_CHECK = f'saved=$(ls -A "$1") || exit 0; [ -n "$saved" ] || exit {NOTHING_SAVED}'.replace("$", "$$")
_REMOVE = """
cd "$1" || exit 0; shift
while [ $# -gt 0 ]; do
  for path in "$1"/a*-t*; do
    name=${path##*/}; attempt=${name%%-*}
    case " $3 " in *" $name "*) continue;; esac
    if [ -e "$path" ] && [ "${attempt#a}" -le "$2" ]; then rm -rf "$path" || failed=1; fi
  done
  shift 3
done
exit ${failed:-0}
""".replace("$", "$$")
# What decides where a pod may run and as whom, and so whether it can reach the trials' files.
_INHERITED = (
    "securityContext",
    "tolerations",
    "nodeSelector",
    "imagePullSecrets",
    "serviceAccountName",
    "priorityClassName",
)


@dataclass(frozen=True, slots=True)
class Removal:
    """Remove a trial's checkpoints up to an attempt, but for some."""

    trial: str
    through_attempt: int
    keep: Sequence[str]


def storage_volume(workload: Workload) -> Json:
    assert workload.template.storage
    return {
        "name": STORAGE_VOLUME,
        "persistentVolumeClaim": {"claimName": workload.template.storage.claim_name},
    }


def restore_check(workload: Workload, restore_dir: str, trial_container: Json) -> Json:
    return _shell(workload, RESTORE_CHECK, _CHECK, [restore_dir], trial_container)


def size_restore_check(pod: Json) -> None:
    """Gives it the trial's cpu and memory: quotas and LimitRanges take those, and the pod does not grow."""
    first = (pod["spec"].get("initContainers") or [{}])[0]
    if first.get("name") == RESTORE_CHECK:
        resources = pod["spec"]["containers"][0].get("resources", {})
        first["resources"] = {
            bound: {
                name: amount for name, amount in resources.get(bound, {}).items() if name in ("cpu", "memory")
            }
            for bound in ("requests", "limits")
        }


def cleanup_pod(
    workload: Workload, name: str, removals: Sequence[Removal], node: str | None, like_trial: bool = False
) -> Json:
    """It prefers `node`, where a trial ran, since a ReadWriteOnce claim may be attached there.

    `like_trial` is the second try, for a namespace that refuses root or so small a container: the trial's
    own image and user, with the namespace's default resources.
    """
    layout = Layout.of(workload)
    assert layout
    given = (workload.template.pod_template or {}).get("spec") or {}
    trial: Json = next(
        (each for each in given.get("containers") or [] if each.get("name") == names.TRIAL_CONTAINER), {}
    )
    arguments = [layout.absolute(layout.checkpoints(""))]
    for removal in removals:
        arguments += [removal.trial, str(removal.through_attempt), " ".join(removal.keep)]
    spec = {key: given[key] for key in _INHERITED if key in given}
    container = _shell(workload, names.TRIAL_CONTAINER, _REMOVE, arguments, trial)
    security = (given.get("securityContext") or {}) | (trial.get("securityContext") or {})
    if like_trial:
        container["image"] = workload.template.image or workload.template.bundles[0].image
    else:
        # No request, so that a full node takes it; limits, since a quota may insist on them.
        container["resources"] = {
            "requests": {"cpu": "0", "memory": "0"},
            "limits": {"cpu": "200m", "memory": "128Mi"},
        }
        if "runAsUser" not in security and not security.get("runAsNonRoot"):
            # The trial ran as its image's user, whose files the helper image's user could not remove.
            container["securityContext"] = {**container.get("securityContext", {}), "runAsUser": 0}
    if node:
        near = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        preferred = [{"weight": 100, "preference": near}]
        spec["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {names.OWNER_LABEL: workload.uid, names.ROLE_LABEL: names.CLEANUP_ROLE},
            "ownerReferences": [workload.reference()],
        },
        "spec": {
            **spec,
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
            "volumes": [storage_volume(workload)],
        },
    }


def _shell(workload: Workload, name: str, script: str, arguments: list[str], trial_container: Json) -> Json:
    layout = Layout.of(workload)
    assert layout
    container: Json = {
        "name": name,
        "image": workload.access.helper_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script, "sh", *(argument.replace("$", "$$") for argument in arguments)],
        "volumeMounts": [{"name": STORAGE_VOLUME, "mountPath": layout.mount}],
    }
    if "securityContext" in trial_container:
        container["securityContext"] = trial_container["securityContext"]
    return container
