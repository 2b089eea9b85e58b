"""Short containers that look at a job's storage, which the operator itself never reaches."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.trialgroup import TrialTemplate
from trialyard.manifests.bucket_pods import bucket_pod
from trialyard.manifests.definition import PREPARE, UNPACK, Definition, trial_container
from trialyard.manifests.layout import CODE_FOLDER, Layout

STORAGE_VOLUME = "trialyard-storage"
RESTORE_CHECK = "trialyard-check"
NOBODY = 65534
NOTHING_SAVED = 3

# `$$` is how a `$` gets past the kubelet.
_CHECK = f'saved=$(ls -A "$1") || exit 0; [ -n "$saved" ] || exit {NOTHING_SAVED}'.replace("$", "$$")
# The arguments: the job's folder, three for each removal, then `--`, and the result's size and base64.
# Only the names that checkpoints get are removed, and no link is followed. Removing writes nothing, so
# it works on a full volume, and makes room for the result. A trial that keeps an empty checkpoint loses none
# of its others, and the exit code is NOTHING_SAVED if that is the first trial.
_CLEAN_UP = r"""
[ -e "$1" ] || exit 0
cd "$1" || exit 1; shift
first=$1
while [ "$1" != -- ]; do
  empty=
  for name in $3; do
    if saved=$(ls -A "checkpoints/$1/$name" 2>/dev/null) && [ -z "$saved" ]; then empty=1; fi
  done
  if [ -n "$empty" ]; then [ "$1" != "$first" ] || code=3; shift 3; continue; fi
  for path in checkpoints/"$1"/a*-t*-*; do
    name=${path##*/}; numbers=${name%.partial}; numbers=${numbers#a}
    attempt=${numbers%%-t*}; numbers=${numbers#*-t}
    case "$attempt:${numbers%%-*}:${numbers#*-}" in *[!0-9:]*|:*|*::*|*:|*:*:*:*) continue;; esac
    case " $3 " in *" $name "*) continue;; esac
    if [ -L checkpoints ] || [ -L "${path%/*}" ] || [ -L "$path" ]; then continue; fi
    if [ -d "$path" ] && [ "$attempt" -le "$2" ]; then rm -rf "$path" || failed=1; fi
  done
  shift 3
done
shift
if [ $# -gt 0 ]; then
  draft=.result.json.partial; size=$1; shift
  rm -f $draft; printf %s "$@" | base64 -d >$draft
  # BusyBox's base64 exits 0 when it cannot write.
  { [ $(wc -c <$draft) -eq "$size" ] && mv -f $draft result.json; } ||
    { rm -f $draft; echo "result.json was not written" >&2; }
fi
exit ${failed:-${code:-0}}
""".replace("$", "$$")
# Linux starts no program with an argument of 128 KiB.
_PIECE = 65536
_SIZED = ("cpu", "memory", "ephemeral-storage")
# What decides where a pod may run and as whom, and so whether it can reach the trials' files.
INHERITED = (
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


def storage_volume(definition: Definition) -> Json:
    assert definition.template.storage
    return {
        "name": STORAGE_VOLUME,
        "persistentVolumeClaim": {"claimName": definition.template.storage.claim_name},
    }


def restore_check(definition: Definition, restore_dir: str, trial: Json) -> Json:
    return _shell(definition, RESTORE_CHECK, _CHECK, [restore_dir], trial)


def size_init_containers(pod: Json) -> None:
    """Ours get the trial's cpu and memory: quotas and LimitRanges take those, and the pod does not grow."""
    resources = pod["spec"]["containers"][0].get("resources", {})
    for container in pod["spec"].get("initContainers") or ():
        if container.get("name") in (RESTORE_CHECK, UNPACK, PREPARE):
            container["resources"] = {
                bound: {
                    name: amount for name, amount in (resources.get(bound) or {}).items() if name in _SIZED
                }
                for bound in ("requests", "limits")
            }


def security_of(template: TrialTemplate) -> Json:
    """The pod's securityContext, under that of the trial's container."""
    given = (template.pod_template or {}).get("spec") or {}
    return {
        **(given.get("securityContext") or {}),
        **(trial_container(template).get("securityContext") or {}),
    }


def needs_user(template: TrialTemplate) -> bool:
    """Whether only the trial's image names a user that is allowed, so that the helper's would not start."""
    security = security_of(template)
    return bool(security.get("runAsNonRoot")) and "runAsUser" not in security


def near(node: str | None) -> Json:
    """Prefers a node where a trial ran, since a ReadWriteOnce claim may be attached there."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}
    return {"affinity": {"nodeAffinity": preferred}} if node else {}


def cleanup_pod(
    definition: Definition,
    name: str,
    removals: Sequence[Removal],
    node: str | None,
    like_trial: bool = False,
    result: str | None = None,
    owned: bool = True,
) -> Json:
    """`result` becomes the job's result.json; the exit code speaks only of the removals."""
    layout = Layout.of(definition)
    assert layout
    arguments = [layout.stem if layout.url else layout.absolute(layout.stem)]
    for removal in removals:
        arguments += [removal.trial, str(removal.through_attempt), " ".join(removal.keep)]
    arguments.append("--")
    if result is not None:
        encoded = base64.b64encode(result.encode()).decode()
        arguments.append(str(len(result.encode())))
        arguments += [encoded[at : at + _PIECE] for at in range(0, len(encoded), _PIECE)]
    if layout.url:
        metadata = _metadata(definition, name, owned)
        return bucket_pod(definition.template, metadata, ["clean_up", *arguments], sized=not like_trial)
    return _removing_pod(definition, name, _CLEAN_UP, arguments, node, like_trial, owned)


def code_removal_pod(definition: Definition, name: str, file: str, like_trial: bool) -> Json:
    layout = Layout.of(definition)
    assert layout
    if layout.url:
        arguments, metadata = ["delete", f"{CODE_FOLDER}/{file}"], _metadata(definition, name, owned=False)
        return bucket_pod(definition.template, metadata, arguments, sized=not like_trial)
    path = layout.absolute(f"{CODE_FOLDER}/{file}")
    return _removing_pod(definition, name, 'rm -f "$$1"', [path], None, like_trial, owned=False)


def _metadata(definition: Definition, name: str, owned: bool) -> Json:
    return {
        "name": name,
        "labels": {names.OWNER_LABEL: definition.uid, names.ROLE_LABEL: names.CLEANUP_ROLE},
        "ownerReferences": [definition.reference()] if owned else [],
    }


def _removing_pod(
    definition: Definition,
    name: str,
    script: str,
    arguments: list[str],
    node: str | None,
    like_trial: bool,
    owned: bool,
) -> Json:
    """`like_trial` is the second try, for a namespace that refuses root or so small a container: the trial's
    own image and user, with the namespace's default resources. A deleted job cannot have an `owned` pod.
    """
    given = (definition.template.pod_template or {}).get("spec") or {}
    trial, security = trial_container(definition.template), security_of(definition.template)
    spec = {key: given[key] for key in INHERITED if key in given} | near(node)
    container = _shell(definition, names.TRIAL_CONTAINER, script, arguments, trial)
    if like_trial:
        container["image"] = definition.template.image or definition.template.bundles[0].image
    else:
        # No request, so that a full node takes it; limits, since a quota may insist on them.
        container["resources"] = {
            "requests": {"cpu": "0", "memory": "0"},
            "limits": {"cpu": "200m", "memory": "128Mi"},
        }
        if "runAsUser" not in security and not security.get("runAsNonRoot"):
            # The trial ran as its image's user, whose files the helper image's user could not remove.
            container["securityContext"] = {**container.get("securityContext", {}), "runAsUser": 0}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(definition, name, owned),
        "spec": {
            **spec,
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
            "volumes": [storage_volume(definition)],
        },
    }


def _shell(definition: Definition, name: str, script: str, arguments: list[str], trial: Json) -> Json:
    layout = Layout.of(definition)
    assert layout
    container: Json = {
        "name": name,
        "image": definition.access.helper_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script, "sh", *(argument.replace("$", "$$") for argument in arguments)],
        "volumeMounts": [{"name": STORAGE_VOLUME, "mountPath": layout.mount}],
    }
    if "securityContext" in trial:
        container["securityContext"] = trial["securityContext"]
    return container
