"""The words of `status.reason`."""

from enum import StrEnum

# Of a running trial that has stopped reporting.
SILENT = "Silent"


class WaitReason(StrEnum):
    NEVER_FITS = "NeverFits"
    CLUSTER_BUSY = "ClusterBusy"
    FRAGMENTED = "Fragmented"
    QUEUED = "Queued"
    QUOTA = "Quota"
    LIMIT = "Limit"
    REJECTED = "Rejected"
    UNSCHEDULABLE = "Unschedulable"
    STARTING = "Starting"
    UNAVAILABLE = "Unavailable"


class TrialReason(StrEnum):
    """Why a trial left its pods. A failure's reason may also be the kubelet's or the SDK's."""

    COMPLETED = "Completed"
    MAX_STEPS = "MaxSteps"
    GOAL_REACHED = "GoalReached"
    TIMEOUT = "Timeout"
    STEPS_SPENT = "StepsSpent"
    REPORTS_MISSING = "ReportsMissing"
    START_FAILED = "StartFailed"
    STORAGE_ERROR = "StorageError"
    STORE_UNUSABLE = "StoreUnusable"
    STOP_REQUESTED = "StopRequested"
    SKIPPED = "Skipped"
    DELETED = "Deleted"
    INTERRUPTED = "Interrupted"
    PREEMPTED = "Preempted"
    SUSPENDED = "Suspended"
    RESUMED = "Resumed"
    RETRIED = "Retried"
    EARLY_STOPPED = "EarlyStopped"
    AT_RUNG = "AtRung"
    PROMOTED = "Promoted"
    NOT_PROMOTED = "NotPromoted"
    AT_BARRIER = "AtBarrier"
    RELEASED = "Released"
    EXPLOIT = "Exploit"
    NEXT_INTERVAL = "NextInterval"
    TAKING_TURNS = "TakingTurns"
