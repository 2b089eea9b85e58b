"""The kubelet's last check that a pod bound to a node fits on it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    """Why the kubelet itself failed a pod."""

    reason: str
    message: str


def refusal(
    requests: Mapping[str, int], used: Counter[str], allocatable: Mapping[str, int]
) -> Failure | None:
    for resource, requested in requests.items():
        # As in the kubelet, only the scheduler guards a resource that the node does not list.
        if resource in allocatable and used[resource] + requested > allocatable[resource]:
            return Failure(
                f"OutOf{resource}",
                f"Pod was rejected: Node didn't have enough resource: {resource}, requested: {requested}, "
                f"used: {used[resource]}, capacity: {allocatable[resource]}",
            )
    return None
