"""What a pod costs, reckoned as kube-scheduler and the quota system reckon it."""

from functools import lru_cache
from typing import NamedTuple

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.placement.amounts import (
    CPU,
    HOST_PORT,
    MEMORY,
    PODS,
    Amounts,
    frozen,
    is_device,
    read_amounts,
    summed,
)
from trialyard.placement.gpus import hami
from trialyard.placement.gpus.base import whole_number

_MOST_DEVICE_AMOUNTS = 64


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
    requests = _effective(pod, "requests") | {PODS: 1} | _host_ports(spec) | _booked_devices(spec)
    limits = _effective(pod, "limits")
    for resource in hami.RESOURCES:
        requests.pop(resource, None)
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
def with_requests(charge: Charge, more: Amounts) -> Charge:
    return charge._replace(requests=frozen(summed([charge.requests, more])))


@lru_cache(maxsize=4096)
def _shared(charge: Charge) -> Charge:
    """Most pods cost what many others do, and then hold one object between them."""
    return charge


def _effective(pod: Json, side: str) -> dict[str, int]:
    spec, status = pod["spec"], pod.get("status") or {}
    statuses = {
        each["name"]: each
        for kind in ("containerStatuses", "initContainerStatuses")
        for each in status.get(kind) or ()
    }

    def held(declared: dict[str, int], state: Json | None) -> dict[str, int]:
        """During a resize in place, the larger of old and new amounts, unless the new can never be had."""
        if not state or state.get("resources") is None:
            return declared
        granted = read_amounts(state["resources"].get(side))
        if side == "requests":
            granted = _larger(granted, read_amounts(state.get("allocatedResources")))
        return declared | granted if _resize_is_infeasible(status) else _larger(declared, granted)

    running = [
        held(_declared(each, side), statuses.get(each.get("name"))).items() for each in spec["containers"]
    ]
    sidecars: dict[str, int] = {}
    peak: dict[str, int] = {}
    for container in spec.get("initContainers") or ():
        stays = container.get("restartPolicy") == "Always"
        amounts = held(_declared(container, side), statuses.get(container.get("name")) if stays else None)
        so_far = summed([sidecars.items(), amounts.items()])
        peak = _larger(peak, so_far)
        if stays:
            sidecars = so_far
    if pod_level := read_amounts((spec.get("resources") or {}).get(side)):
        pod_level = {name: amount for name, amount in held(pod_level, status).items() if name in pod_level}
    return _larger(summed([*running, sidecars.items()]), peak) | pod_level


def _resize_is_infeasible(status: Json) -> bool:
    # Before Kubernetes 1.33 a field said so.
    return status.get("resize") == "Infeasible" or any(
        each["type"] == "PodResizePending" and each.get("reason") == "Infeasible"
        for each in status.get("conditions") or ()
    )


def _declared(container: Json, side: str) -> dict[str, int]:
    resources = container.get("resources") or {}
    # A limit with no request is the request.
    return read_amounts({**(resources.get("limits") or {}), **(resources.get(side) or {})})


def _larger(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return first | {resource: max(amount, first.get(resource, 0)) for resource, amount in second.items()}


def _booked_devices(spec: Json) -> dict[str, int]:
    trial: Json = next((each for each in spec["containers"] if each.get("name") == names.TRIAL_CONTAINER), {})
    for variable in trial.get("env") or ():
        if variable.get("name") == names.DEVICES_VARIABLE:
            listed = (variable.get("value") or "").split(",")[:_MOST_DEVICE_AMOUNTS]
            parts = (each.partition("=") for each in listed)
            return {name: whole_number(amount[:12]) for name, _, amount in parts if is_device(name)}
    return {}


def _host_ports(spec: Json) -> dict[str, int]:
    sidecars = [each for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]
    return {
        f"{HOST_PORT}{port['hostPort']}/{port.get('protocol', 'TCP')}": 1
        for container in (*spec["containers"], *sidecars)
        for port in container.get("ports") or ()
        if port.get("hostPort")
    }
