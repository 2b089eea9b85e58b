"""What an error of the API server means for the workload that made the request."""

import re

from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.kube.client import ApiError

_LONGEST_MESSAGE = 1000


def is_too_large(error: ApiError) -> bool:
    """etcd's own refusals come as errors of the server."""
    by_etcd = "request is too large" in error.message or "message larger than max" in error.message
    return (error.status == 413 or by_etcd) and "webhook" not in error.message


def refusal_of(error: ApiError, stem: str) -> Waiting | None:
    """None for a failure of the API server itself, which is no workload's own and is simply tried again."""
    if "exceeded quota" in error.message or "status unknown for quota" in error.message:
        reason = WaitReason.QUOTA
    elif not error.transient or "denied the request" in error.message or is_too_large(error):
        reason = WaitReason.REJECTED
    elif "webhook" in error.message:
        reason = WaitReason.UNAVAILABLE
    else:
        return None
    # The same cause should read the same, whichever trial met it.
    message = re.sub(rf"{re.escape(stem)}-\d+", f"{stem}-*", error.message)
    return Waiting(reason=reason, message=message[:_LONGEST_MESSAGE])
