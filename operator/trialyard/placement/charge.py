"""What a pod costs, reckoned as kube-scheduler and the quota system reckon it."""

from functools import lru_cache
from typing import NamedTuple

from trialyard.api.base import Json
from trialyard.placement.amounts import CPU, HOST_PORT, MEMORY, PODS, Amounts, frozen, read_amounts, summed


class Charge(NamedTuple):
    requests: Amounts
    limits: Amounts = ()
    # These two select the quotas that apply.
    has_deadline: bool = False
    priority_class: str = ""

    @property
    def best_effort(self) -> bool:
        return not any(resource in (CPU, MEMORY) for resource, _ in self.requests + self.limits)


def charge_of(pod: Json) -> Charge:
    spec = pod["spec"]
    requests = _effective(pod, "requests") | {PODS: 1} | _host_ports(spec)
    limits = _effective(pod, "limits")
    for resource, amount in read_amounts(spec.get("overhead")).items():
        requests[resource] = requests.get(resource, 0) + amount
        if resource in limits:
            limits[resource] += amount
    has_deadline = spec.get("activeDeadlineSeconds") is not None
    return _shared(
        Charge(frozen(requests), frozen(limits), has_deadline, spec.get("priorityClassName") or "")
    )


@lru_cache(maxsize=4096)
def with_devices(charge: Charge, resource: str, units: int) -> Charge:
    extra = ((resource, units),)
    return charge._replace(
        requests=frozen(summed([charge.requests, extra])), limits=frozen(summed([charge.limits, extra]))
    )


@lru_cache(maxsize=4096)
def _shared(charge: Charge) -> Charge:
    """Most pods cost what many others do, and then hold one object between them."""
    return charge


def _effective(pod: Json, side: str) -> dict[str, int]:
    spec, status = pod["spec"], pod.get("status") or {}
    # While a container is resized in place it holds the larger of its old and new amounts.
    granted = {
        each["name"]: (each.get("resources") or {}).get(side)
        for each in status.get("containerStatuses") or ()
    }
    running = [
        _larger(_declared(container, side), read_amounts(granted.get(container.get("name")))).items()
        for container in spec["containers"]
    ]
    sidecars: dict[str, int] = {}
    peak: dict[str, int] = {}
    for container in spec.get("initContainers") or ():
        so_far = summed([sidecars.items(), _declared(container, side).items()])
        peak = _larger(peak, so_far)
        if container.get("restartPolicy") == "Always":
            sidecars = so_far
    pod_level = read_amounts((spec.get("resources") or {}).get(side))
    return _larger(summed([*running, sidecars.items()]), peak) | pod_level


def _declared(container: Json, side: str) -> dict[str, int]:
    resources = container.get("resources") or {}
    # A limit with no request is the request.
    return read_amounts({**(resources.get("limits") or {}), **(resources.get(side) or {})})


def _larger(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return first | {resource: max(amount, first.get(resource, 0)) for resource, amount in second.items()}


def _host_ports(spec: Json) -> dict[str, int]:
    sidecars = [each for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]
    return {
        f"{HOST_PORT}{port['hostPort']}/{port.get('protocol', 'TCP')}": 1
        for container in (*spec["containers"], *sidecars)
        for port in container.get("ports") or ()
        if port.get("hostPort")
    }
