"""Reads a file from the shared volume through a short-lived pod, which needs no right but to create one."""

import asyncio
import base64
import binascii
import zlib
from collections.abc import Callable

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.trialgroup import Storage
from trialyard.client.cluster import Cluster
from trialyard.kube.kinds import POD
from trialyard.kube.logs import stream_log
from trialyard.results.watch import Deleted, watching

DEFAULT_IMAGE = "busybox:1.37"
_NOBODY = 65534
_TIMEOUT_SECONDS = 60
# A kubelet keeps 10 MiB of a log, so the file comes packed, in parts. gzip's checksum shows any loss.
_PART_BYTES = 4 * 1024 * 1024
_SCRIPT = """
[ -r "$1" ] || { echo "it is missing, or user $(id -u) may not read it"; exit 1; }
cat "$1" | gzip 2>/dev/null | tail -c "+$2" 2>/dev/null | head -c "$3" | base64
"""
_CANNOT_START = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


class Unreadable(Exception):
    """The message says why."""


def _manifest(trial: Json, path: str, offset: int, image: str) -> Json:
    """It passes the `restricted` profile, cannot write, and goes with the trial if it is left behind."""
    storage = Storage.model_validate(trial["spec"]["storage"], extra="ignore")
    given = (trial["spec"].get("podTemplate") or {}).get("spec") or {}
    containers = given.get("containers") or []
    own: Json = next((each for each in containers if each.get("name") == names.TRIAL_CONTAINER), {})
    identity = (given.get("securityContext") or {}) | (own.get("securityContext") or {})
    groups = [*identity.get("supplementalGroups", []), *filter(None, [identity.get("fsGroup")])]
    # A ReadWriteOnce claim may be attached where the trial ran.
    near = [
        {
            "weight": 100,
            "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]},
        }
        for node in trial["status"].get("nodes", [])[:1]
    ]
    words = ["sh", "-c", _SCRIPT, "sh", path, str(offset + 1), str(_PART_BYTES)]
    small = {"cpu": "100m", "memory": "64Mi"}
    metadata = trial["metadata"]
    owner = {
        "apiVersion": names.API_VERSION,
        "kind": "TrialGroup",
        "name": metadata["name"],
        "uid": metadata["uid"],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": "trialyard-logs-",
            "labels": {names.ROLE_LABEL: "reader"},
            "ownerReferences": [owner],
        },
        "spec": {
            **{
                key: given[key] for key in ("tolerations", "nodeSelector", "imagePullSecrets") if key in given
            },
            "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": near}},
            "restartPolicy": "Never",
            "activeDeadlineSeconds": 5 * _TIMEOUT_SECONDS,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": identity.get("runAsUser") or _NOBODY,
                "runAsGroup": identity.get("runAsGroup", _NOBODY),
                "supplementalGroups": groups,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [
                {
                    "name": names.TRIAL_CONTAINER,
                    "image": image,
                    "imagePullPolicy": "IfNotPresent",
                    "command": [word.replace("$", "$$") for word in words],
                    # It requests nothing, so that a node full of trials takes it; a quota may demand limits.
                    "resources": {"requests": dict.fromkeys(small, "0"), "limits": small},
                    "securityContext": {
                        "allowPrivilegeEscalation": False,
                        "readOnlyRootFilesystem": True,
                        "capabilities": {"drop": ["ALL"]},
                    },
                    "volumeMounts": [{"name": "storage", "mountPath": storage.mount_path, "readOnly": True}],
                }
            ],
            "volumes": [
                {
                    "name": "storage",
                    "persistentVolumeClaim": {"claimName": storage.claim_name, "readOnly": True},
                }
            ],
        },
    }


async def read_file(
    cluster: Cluster, trial: Json, path: str, image: str, write: Callable[[bytes], None]
) -> None:
    unpacker = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    offset = 0
    while not unpacker.eof:
        printed = await _output_of(cluster, _manifest(trial, path, offset, image))
        try:
            packed = base64.b64decode(printed)
            offset += len(packed)
            is_whole_part = len(packed) == _PART_BYTES
            while text := unpacker.decompress(packed, _PART_BYTES):
                write(text)
                packed = unpacker.unconsumed_tail
        except (binascii.Error, zlib.error) as error:
            raise Unreadable(f"it arrived damaged ({error})") from error
        if not (unpacker.eof or is_whole_part):
            raise Unreadable("it arrived cut short")


async def _output_of(cluster: Cluster, manifest: Json) -> bytes:
    pod = await cluster.api.create(POD, cluster.namespace, manifest)
    name = pod["metadata"]["name"]
    try:
        async with watching(cluster.api, POD, pod) as watched:
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    await watched.until(lambda: _is_settled(watched.stored))
            except (TimeoutError, Deleted):
                pass
        status = watched.stored["status"]
        if status["phase"] not in ("Succeeded", "Failed"):
            raise Unreadable(f"the reader pod did not finish: {_why_not_finished(status)}")
        output = b"".join([chunk async for chunk in stream_log(cluster.api, cluster.namespace, name)])
        if status["phase"] == "Failed":
            raise Unreadable(output[-300:].decode(errors="replace").strip() or _why_not_finished(status))
        return output
    finally:
        await cluster.api.delete(POD, cluster.namespace, name, grace=0)


def _waits(status: Json) -> list[Json]:
    states = (container.get("state", {}) for container in status.get("containerStatuses", []))
    return [state["waiting"] for state in states if "waiting" in state]


def _is_settled(pod: Json) -> bool:
    status = pod["status"]
    unplaceable = any(
        condition.get("reason") == "Unschedulable" for condition in status.get("conditions", [])
    )
    cannot_start = any(wait.get("reason") in _CANNOT_START for wait in _waits(status))
    return status["phase"] in ("Succeeded", "Failed") or unplaceable or cannot_start


def _why_not_finished(status: Json) -> str:
    causes = [*_waits(status), *status.get("conditions", []), status]
    return next(
        (str(cause["message"]) for cause in causes if cause.get("message")), f"it is {status['phase']}"
    )
