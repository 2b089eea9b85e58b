"""The one answer to why an owner's trials wait."""

from collections import Counter

from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Stage

ORDINARY_START = "placed, and its pods are starting; if that takes long, see their Events"


def wait_for_room(owner: Owner) -> Waiting | None:
    if not owner.waiting():
        return None
    return owner.refusal or (owner.explain_wait() if owner.explain_wait else None)


def main_wait(owner: Owner, for_room: Waiting | None) -> Waiting | None:
    """A start that goes wrong comes first: it is what the user can mend."""
    for trial in owner.among(Stage.BACKING_OFF, Stage.STARTING):
        status = trial.status
        if status.message != ORDINARY_START:
            return Waiting(reason=WaitReason(status.reason or ""), message=f"{trial.name}: {status.message}")
    if for_room is None and (starting := owner.count(Stage.STARTING)):
        subject = "1 trial is" if starting == 1 else f"{starting} trials are"
        return Waiting(reason=WaitReason.STARTING, message=f"{subject} placed and starting")
    return for_room


def counts_by_reason(owner: Owner) -> Counter[str]:
    counts = Counter(trial.status.reason or "" for trial in owner.among(Stage.BACKING_OFF, Stage.STARTING))
    if for_room := wait_for_room(owner):
        counts[for_room.reason] += owner.waiting()
    return counts


def pending(owner: Owner) -> int:
    return owner.waiting() + owner.count(Stage.STARTING, Stage.BACKING_OFF)
