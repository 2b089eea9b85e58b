"""From a container's spec to the command line, variables and folder of its process."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.manifests.expansion import expand
from trialyard.placement.amounts import amount_of
from trialyard.sandbox.kubelet import sources
from trialyard.sandbox.kubelet.addresses import host_address
from trialyard.sandbox.kubelet.host import Host

# Each library would otherwise start a thread for every core of this computer, in every pod.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS")
_DNS_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    cwd: str
    localize: Callable[[str], str]


def localizer(mounts: Mapping[str, str], namespace: str) -> Callable[[str], str]:
    """Rewrites text so that mount paths name their folders, and pods' DNS names this computer."""
    pod_name = re.compile(rf"({_DNS_LABEL})\.{_DNS_LABEL}\.{namespace}\.svc(?:\.cluster\.local)?(?![\w-])")
    paths = "|".join(re.escape(path) for path in sorted(mounts, key=len, reverse=True)) or "(?!)"
    mount_path = re.compile(rf"(?:(?<=file://)|(?<=:-)|(?<![\w./~}}-]))(?:{paths})(?![\w.-])")

    def localize(text: str) -> str:
        text = pod_name.sub(lambda match: host_address(match[1]), text)
        return mount_path.sub(lambda match: mounts[match[0]], text)

    return localize


async def prepare(
    host: Host, pod: Json, container: Json, mounts: Mapping[str, str], allocatable: Json
) -> Launch:
    """Raises `Missing` while a Secret or ConfigMap is."""
    declared = await _declared_variables(host, pod, container, allocatable)
    localize = localizer(mounts, pod["metadata"]["namespace"])
    cpu = container.get("resources", {}).get("requests", {}).get("cpu", "1")
    threads = max(1, math.ceil(amount_of("cpu", cpu) / 1000))
    cwd = localize(container.get("workingDir", ""))
    if not os.path.isdir(cwd):  # a folder of the image
        cwd = str(host.working_dir)
    env = {
        **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
        **host.variables,
        "HOSTNAME": pod["spec"].get("hostname") or pod["metadata"]["name"],
        "PWD": cwd,
        **{name: localize(value) for name, value in declared.items()},
    }
    env["PATH"] = os.pathsep.join([*host.python_dirs, env.get("PATH", os.defpath)])
    words = [*container.get("command", []), *container.get("args", [])]
    return Launch([localize(expand(word, declared)) for word in words], env, cwd, localize)


async def _declared_variables(host: Host, pod: Json, container: Json, allocatable: Json) -> dict[str, str]:
    namespace = pod["metadata"]["namespace"]

    async def read(kind: str, reference: Json) -> dict[str, str]:
        data = await sources.read_data(
            host.client, kind, namespace, reference["name"], reference.get("optional", False)
        )
        return {key: os.fsdecode(value) for key, value in data.items()}

    async def read_key(kind: str, reference: Json) -> str | None:
        value = (await read(kind, reference)).get(reference["key"])
        if value is None and not reference.get("optional"):
            raise sources.Missing(
                f"couldn't find key {reference['key']} in {kind} {namespace}/{reference['name']}"
            )
        return value

    async def value_of(variable: Json) -> str | None:
        match variable.get("valueFrom"):
            case {"fieldRef": selector}:
                return sources.field_value(pod, selector["fieldPath"])
            case {"resourceFieldRef": selector}:
                owner = sources.container_named(pod, selector.get("containerName") or container["name"])
                return sources.resource_value(owner, selector, allocatable)
            case {"secretKeyRef": reference}:
                return await read_key(sources.SECRET, reference)
            case {"configMapKeyRef": reference}:
                return await read_key(sources.CONFIG_MAP, reference)
        return expand(variable.get("value", ""), variables)

    variables: dict[str, str] = {}
    for source in container.get("envFrom", []):
        kind, field = (
            (sources.SECRET, "secretRef") if "secretRef" in source else (sources.CONFIG_MAP, "configMapRef")
        )
        for key, text in (await read(kind, source[field])).items():
            variables[source.get("prefix", "") + key] = text
    for variable in container.get("env", []):
        if (value := await value_of(variable)) is not None:
            variables[variable["name"]] = value
    return variables
