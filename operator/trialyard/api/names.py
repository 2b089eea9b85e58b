"""The API group, and the labels, annotations and names of what Trialyard creates."""

import hashlib

GROUP = "trialyard.dev"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"

JOB_LABEL = f"{GROUP}/job"
TRIAL_LABEL = f"{GROUP}/trial"
# On a TrialGroup of `confirm`: the trial whose point it runs again.
CONFIRMS_LABEL = f"{GROUP}/confirms"
BUNDLE_LABEL = f"{GROUP}/bundle"
RANK_LABEL = f"{GROUP}/rank"
ATTEMPT_LABEL = f"{GROUP}/attempt"
# The UID of the TuningJob, or of a TrialGroup applied alone. Every pod of ours has it.
OWNER_LABEL = f"{GROUP}/owner"
ROLE_LABEL = f"{GROUP}/role"
TRIAL_ROLE, CLEANUP_ROLE, PLACEHOLDER_ROLE = "trial", "cleanup", "placeholder"

# On a TuningJob: what it is known by, whatever its UID; and its status, once it has ended.
ID_ANNOTATION, RESULT_ANNOTATION = f"{GROUP}/id", f"{GROUP}/result"
# On a job's TrialGroup: what it needs of its job to go on without it.
JOB_ANNOTATION = f"{GROUP}/of-job"
PLANNED_NODE_ANNOTATION = f"{GROUP}/planned-node"
# The devices that were booked for a pod, which its requests do not show. Nobody can change a variable.
DEVICES_VARIABLE = "TRIALYARD_DEVICES"
# "true" on a pod that is to stay, for its log, from its exit until its TrialGroup is deleted.
KEEP_ANNOTATION = f"{GROUP}/keep-after-exit"

KUEUE = "kueue.x-k8s.io"
# On a job or a lone TrialGroup: the LocalQueue that admits its trials, and their WorkloadPriorityClass.
QUEUE_LABEL, QUEUE_PRIORITY_LABEL = f"{KUEUE}/queue-name", f"{KUEUE}/priority-class"

TRIAL_CONTAINER = "trial"
SOURCE_CONTAINER = "trialyard-source"
TOKEN_AUDIENCE = GROUP
# The SDK prints this on import, and the log is no longer read for reports.
SDK_MARKER = "trialyard-sdk: reports go to the operator"

# No trial of the search has such a number.
FIRST_RERUN, _RERUNS_APART = 20_000, 100

_LONGEST_STEM = 63 - len("-abcde-19999")


def short_hash(text: str, length: int = 5) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def stem(name: str, identity: str) -> str:
    """What the names of an owner's objects start with: a later owner of the same name gets another."""
    return f"{name[:_LONGEST_STEM].rstrip('.-')}-{short_hash(identity)}"


def rerun_index(point: int, seed: int) -> int:
    """The number of a trial of `confirm`."""
    return FIRST_RERUN + _RERUNS_APART * point + seed


def rerun_place(index: int) -> tuple[int, int]:
    """Its point and its seed, both counted from 0."""
    return divmod(index - FIRST_RERUN, _RERUNS_APART)


def trial_name(job_name: str, job_id: str, index: int) -> str:
    return f"{stem(job_name, job_id)}-{index}"
