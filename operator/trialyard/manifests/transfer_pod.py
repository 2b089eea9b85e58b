"""A pod that reaches a job's storage, in which a client runs commands to move files in or out."""

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.api.trialgroup import TrialTemplate
from trialyard.manifests.bucket_pods import bucket_pod
from trialyard.manifests.definition import trial_container
from trialyard.manifests.volume_pods import INHERITED, NOBODY, STORAGE_VOLUME, near, needs_user, security_of

ROLE = "reader"
# It ends by itself unless its client touches this file within that time.
IN_USE_FILE, IN_USE_SECONDS = "/var/run/trialyard/transfer/in-use", 180
# As PID 1 a shell needs a trap to end on SIGTERM, and runs it only while it waits.
_WAIT = f"trap exit TERM; while sleep {IN_USE_SECONDS} & wait; rm {IN_USE_FILE}; do :; done"
SCRATCH = IN_USE_FILE.rpartition("/")[0]
_METADATA = {"generateName": "trialyard-transfer-", "labels": {names.ROLE_LABEL: ROLE}}
_LIMITS = {"cpu": "500m", "memory": "256Mi"}


def bucket_transfer_pod(template: TrialTemplate, *, sized: bool) -> Json:
    pod = bucket_pod(template, _METADATA, ["idle", IN_USE_FILE, str(IN_USE_SECONDS)], sized=sized)
    [container] = pod["spec"]["containers"]
    scratch = {"name": "trialyard-transfer", "mountPath": SCRATCH}
    container["volumeMounts"] = [*(container.get("volumeMounts") or ()), scratch]
    pod["spec"]["volumes"].append({"name": scratch["name"], "emptyDir": {}})
    return pod


def transfer_pod(
    template: TrialTemplate, image: str, node: str | None, *, writable: bool, as_trial: bool, sized: bool
) -> Json:
    """`as_trial`, it has the trials' user, and so reaches all their files. Otherwise it is never root."""
    assert template.storage
    given = (template.pod_template or {}).get("spec") or {}
    security = {"allowPrivilegeEscalation": False, **(trial_container(template).get("securityContext") or {})}
    if not as_trial:
        security |= {
            "runAsNonRoot": True,
            "runAsUser": security_of(template).get("runAsUser") or NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},
            "capabilities": {"drop": ["ALL"]},
        }
    elif needs_user(template):
        image = template.image or template.bundles[0].image or image
    security |= {"privileged": False, "readOnlyRootFilesystem": True}
    claim = {"claimName": template.storage.claim_name, "readOnly": not writable}
    container = {
        "name": names.TRIAL_CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", _WAIT],
        # It requests nothing, so that a node full of trials takes it; a quota may demand limits.
        "resources": {"requests": dict.fromkeys(_LIMITS, "0"), "limits": _LIMITS} if sized else {},
        "securityContext": security,
        "volumeMounts": [
            {"name": STORAGE_VOLUME, "mountPath": template.storage.mount_path, "readOnly": not writable},
            {"name": "transfer", "mountPath": SCRATCH},
        ],
    }
    # The first pod of a new claim decides where its volume is made, so it goes where trials may.
    nodes = (given.get("affinity") or {}).get("nodeAffinity")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _METADATA,
        "spec": {
            **{key: given[key] for key in INHERITED if key in given},
            **(near(node) or {"affinity": {"nodeAffinity": nodes}}),
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "containers": [container],
            "volumes": [
                {"name": STORAGE_VOLUME, "persistentVolumeClaim": claim},
                {"name": "transfer", "emptyDir": {}},
            ],
        },
    }
