"""Whether two messages of a wait say the same. Their amounts move with every pod in the cluster."""

import re

from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.api.units import parse_quantity

_AMOUNT = re.compile(r"(?<![\w.-])(\d+(?:\.\d+)?(?:[KMGT]i)?)(?![\w-])")
# How many wait, and which node is the roomiest.
_ASIDES = re.compile(r"^\d+ trials? waits?: | \([^ ()]+\)")
_MOVING = (WaitReason.CLUSTER_BUSY, WaitReason.FRAGMENTED, WaitReason.QUEUED, WaitReason.QUOTA)
# Of the largest amount in a sentence, which is what the trial needs or what there is in all.
_NOTABLE = 0.25


def same_meaning(old: Waiting, new: Waiting) -> bool:
    if old.reason is not new.reason:
        return False
    if new.reason is WaitReason.UNAVAILABLE:
        # Each failed call names another port.
        return re.sub(r"\d+", "", old.message) == re.sub(r"\d+", "", new.message)
    if new.reason not in _MOVING:
        return old.message == new.message
    before, after = (_ASIDES.sub("", each.message).split(". ") for each in (old, new))
    return len(before) == len(after) and all(map(_same_sentence, before, after))


def _same_sentence(old: str, new: str) -> bool:
    before, after = _AMOUNT.split(old), _AMOUNT.split(new)
    if before[::2] != after[::2]:
        return False
    pairs = list(zip(before[1::2], after[1::2], strict=True))
    for in_bytes in (True, False):
        alike = [pair for pair in pairs if any(each.endswith("i") for each in pair) is in_bytes]
        amounts = [(float(parse_quantity(a)), float(parse_quantity(b))) for a, b in alike]
        if any(abs(a - b) > _NOTABLE * max(map(max, amounts)) for a, b in amounts):
            return False
    return True
