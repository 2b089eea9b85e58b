"""How a pod asks for the GPUs and devices that were booked for it."""

from collections.abc import Iterable, Iterator

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.manifests.definition import Definition
from trialyard.placement.devices.base import Ask
from trialyard.placement.devices.requests import Request
from trialyard.placement.gpus import hami
from trialyard.placement.shape import Slot

SHM_VOLUME = "trialyard-shm"
_MEMORY = "device.capacity[device.driver].memory"


def add_devices(pod: Json, owner: str, slot: Slot) -> None:
    """The trial's container comes first, and has its resources."""
    spec, annotations = pod["spec"], pod["metadata"]["annotations"]
    container = spec["containers"][0]
    container["env"] = [each for each in container["env"] if each.get("name") != names.DEVICES_VARIABLE]
    if slot.grant and slot.grant.offer.method in ("mps", "gke-mps"):
        # Clients reach the MPS daemon through the /dev/shm that they are given, which ours would hide.
        spec["volumes"] = [each for each in spec["volumes"] if each["name"] != SHM_VOLUME]
        container["volumeMounts"] = [each for each in container["volumeMounts"] if each["name"] != SHM_VOLUME]
        if slot.grant.offer.method == "gke-mps":
            spec["hostIPC"] = True
    if slot.devices is None:
        return
    amounts = ",".join(f"{name}={n}" for name, n in slot.devices.amounts)
    container["env"].append({"name": names.DEVICES_VARIABLE, "value": amounts})
    add_claims(spec, owner, slot.devices.asks)
    for ask in slot.devices.asks:
        if isinstance(ask, hami.CardAsk):
            annotations.update(ask.filters)
            # A pod that names HAMi's resources itself keeps its own words.
            if slot.grant:
                limits = container["resources"]["limits"]
                if not {hami.MEMORY, hami.PERCENT} & limits.keys():
                    limits |= {name: str(n) for name, n in ask.limits().items() if name not in limits}


def add_claims(spec: Json, owner: str, asks: Iterable[Ask]) -> None:
    """For the first container."""
    for index, request in enumerate(_ours(asks)):
        name = f"trialyard-{index}"
        claim = {"name": name, "resourceClaimTemplateName": _template_name(owner, request)}
        spec["resourceClaims"] = [*(spec.get("resourceClaims") or ()), claim]
        resources = spec["containers"][0]["resources"] = spec["containers"][0].get("resources") or {}
        resources["claims"] = [*(resources.get("claims") or ()), {"name": name}]


def claim_templates(definition: Definition, asks: Iterable[Ask]) -> Iterator[Json]:
    """They are named for what they hold, so all of an owner's pods that ask alike use one."""
    for request in dict.fromkeys(_ours(asks)):
        yield {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceClaimTemplate",
            "metadata": {
                "name": _template_name(definition.uid, request),
                "labels": {names.OWNER_LABEL: definition.uid},
                "ownerReferences": [definition.reference()],
            },
            "spec": {"spec": {"devices": {"requests": [{"name": "devices", "exactly": _exactly(request)}]}}},
        }


def _ours(asks: Iterable[Ask]) -> list[Request]:
    return [each for each in asks if isinstance(each, Request) and not each.template and not each.implied]


def _template_name(owner: str, request: Request) -> str:
    return f"trialyard-{names.short_hash(repr((owner, _exactly(request))), 16)}"


def _exactly(request: Request) -> Json:
    asked: Json = {"deviceClassName": request.device_class, "count": request.number}
    if request.memory:
        # A selector only filters, so the upper bound is what keeps the pod off a larger device.
        bounds = ((">=", request.memory), ("<=", request.most_memory))
        tests = [f"{_MEMORY}.compareTo(quantity('{size}')) {sign} 0" for sign, size in bounds if size]
        asked["selectors"] = [{"cel": {"expression": " && ".join([f"has({_MEMORY})", *tests])}}]
    return asked
