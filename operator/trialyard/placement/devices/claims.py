"""ResourceClaims: which devices are allocated, and to whom."""

from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.placement.devices.slices import device_id


class Allocation(NamedTuple):
    namespace: str
    devices: tuple[str, ...]
    pods: tuple[str, ...]
    # It was made for one pod, and is freed a moment after that pod has ended.
    ends_with_pod: bool


def read_allocation(claim: Json) -> Allocation | None:
    metadata, status = claim["metadata"], claim.get("status") or {}
    results = ((status.get("allocation") or {}).get("devices") or {}).get("results") or ()
    held = [
        device_id(each["driver"], each["pool"], each["device"])
        for each in results
        if not each.get("adminAccess")
    ]
    owners = [each["name"] for each in metadata.get("ownerReferences") or () if each["kind"] == "Pod"]
    users = [each["name"] for each in status.get("reservedFor") or () if each["resource"] == "pods"]
    return (
        Allocation(metadata["namespace"], tuple(held), tuple(owners or users), bool(owners)) if held else None
    )
