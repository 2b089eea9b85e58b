"""What variables and volumes are filled from: Secrets, ConfigMaps and the downward API."""

import base64
import json
import math
import re

from trialyard.api.base import Json
from trialyard.api.units import parse_quantity
from trialyard.kube.kinds import Kind
from trialyard.sandbox.kubelet.addresses import pod_address
from trialyard.sandbox.ports import LOOPBACK
from trialyard.sandbox.retries import RetryingApi

SECRET, CONFIG_MAP = "Secret", "ConfigMap"


class Missing(Exception):
    """Something that a pod refers to is not there yet. The message is the kubelet's."""


async def read_data(
    client: RetryingApi, kind: str, namespace: str, name: str, optional: bool
) -> dict[str, bytes]:
    source = await client.attempt("GET", Kind("v1", kind, f"{kind.lower()}s").path(namespace, name))
    if source is None:
        if optional:
            return {}
        raise Missing(f'{kind.lower()} "{name}" not found')
    encoded = source.get("data" if kind == SECRET else "binaryData", {})
    plain = {} if kind == SECRET else source.get("data", {})
    return {key: base64.b64decode(value) for key, value in encoded.items()} | {
        key: value.encode() for key, value in plain.items()
    }


def field_value(pod: Json, path: str) -> str:
    if subscript := re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path):
        return str(pod["metadata"].get(subscript[1], {}).get(subscript[2], ""))
    section, field = path.split(".", 1)
    if section == "status":  # only the pod's and the host's addresses are allowed
        return pod_address(pod) if field.startswith("podIP") else LOOPBACK
    value = pod[section].get(field, "")
    if isinstance(value, dict):
        return "\n".join(f"{key}={json.dumps(value[key])}" for key in sorted(value))
    return str(value)


def resource_value(container: Json, selector: Json, allocatable: Json) -> str:
    kind, resource = selector["resource"].split(".", 1)
    unset = allocatable.get(resource, "0") if kind == "limits" else "0"
    quantity = container.get("resources", {}).get(kind, {}).get(resource, unset)
    return str(math.ceil(parse_quantity(quantity) / (parse_quantity(selector.get("divisor", "0")) or 1)))


def container_named(pod: Json, name: str) -> Json:
    containers = [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]
    found: Json | None = next((container for container in containers if container["name"] == name), None)
    if found is None:
        raise Missing(f"container {name} not found")
    return found
