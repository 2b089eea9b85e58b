"""A TorchX app as a trial template. What Trialyard cannot honour raises ValueError."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torchx.specs import AppDef, BindMount, RetryPolicy, Role, VolumeMount, macros
from torchx.specs.api import MISSING

from trialyard_sdk._protocol import Json

#: A role with this key true in its metadata has no rank, and is stopped when the others are done.
SERVICE = "trialyard.service"

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_RANK0_HOST = "TRIALYARD_RANK0_HOST"
# Stands for the replica's number while `$` is escaped. No argument can hold it.
_REPLICA = "\0"
_DOLLAR = re.compile(r"\$(?!\{params\.)")

T = TypeVar("T")


def dns_label(name: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:length].rstrip("-") or "app"


def trial_template(app: AppDef, app_id: str) -> Json:
    pods = sum(role.num_replicas for role in app.roles)
    for role in app.roles:
        _check(role, pods)
    ranked = [role for role in app.roles if not role.metadata.get(SERVICE)]
    if not ranked:
        raise ValueError(f"every role has {SERVICE} in its metadata, so the app would never end")
    template: Json = {"bundles": [_bundle(role, app_id, alone=pods == 1) for role in app.roles]}
    if retries := _common(ranked, "max_retries", lambda role: role.max_retries):
        template["retries"] = retries
    if pod_spec := _pod_spec(app.roles):
        template["podTemplate"] = {"spec": pod_spec}
    return template


def _check(role: Role, pods: int) -> None:
    def refuse(what: str) -> ValueError:
        return ValueError(f"role {role.name!r}: Trialyard cannot honour {what}")

    if role.base_image:
        raise refuse("base_image; name the whole image in image")
    if role.retry_policy == RetryPolicy.HOT_SPARE:
        raise refuse("retry_policy HOT_SPARE; use APPLICATION, with min_replicas for an elastic group")
    if role.max_retries and role.metadata.get(SERVICE):
        raise refuse("max_retries on a service; set it on the other roles")
    if role.retry_policy == RetryPolicy.REPLICA and role.max_retries and pods > 1:
        raise refuse("retry_policy REPLICA, since a retry restarts every pod; use APPLICATION")
    if unknown := sorted(set(role.resource.capabilities) - {_INSTANCE_TYPE}):
        raise refuse(f"the capabilities {unknown}; it knows only {_INSTANCE_TYPE}")
    if unknown := sorted(key for key in role.metadata if key.startswith("trialyard.") and key != SERVICE):
        raise refuse(f"the metadata {unknown}; it knows only {SERVICE}")
    for mount in role.mounts:
        if not isinstance(mount, (BindMount, VolumeMount)):
            raise refuse(f"{mount}, which needs a privileged pod; use a device plugin and Resource.devices")


def _common(roles: Sequence[Role], what: str, read: Callable[[Role], T]) -> T:
    first, *others = roles
    for role in others:
        if read(role) != read(first):
            raise ValueError(
                f"roles {first.name!r} and {role.name!r} differ in {what}, "
                "which Trialyard sets for all pods of a trial alike"
            )
    return read(first)


def _bundle(role: Role, app_id: str, alone: bool) -> Json:
    values = macros.Values(img_root="", app_id=app_id, replica_id=_REPLICA, rank0_env=_RANK0_HOST)

    def literal(text: str) -> str:
        """Escaped for the kubelet, which would otherwise expand the component's `$(...)` and `$$`."""
        return _DOLLAR.sub("$$", text).replace(_REPLICA, "0" if alone else "$(TRIALYARD_INDEX)")

    env = {**({_RANK0_HOST: "localhost"} if alone else {}), **role.env}
    elastic = role.min_replicas is not None and role.min_replicas != role.num_replicas
    resource = role.resource
    bundle: dict[str, Any] = {
        "name": dns_label(role.name, 40),
        "count": role.num_replicas,
        "minCount": role.min_replicas if elastic else None,
        "service": True if role.metadata.get(SERVICE) else None,
        "cpu": resource.cpu if resource.cpu > 0 else None,
        "memory": f"{resource.memMB}Mi" if resource.memMB > 0 else None,
        "gpu": resource.gpu if resource.gpu > 0 else None,
        "resources": dict(resource.devices) or None,
        "image": role.image,
        "command": None if role.entrypoint == MISSING else [literal(role.entrypoint)],
        "args": [literal(values.substitute(arg)) for arg in role.args] or None,
        "env": [{"name": name, "value": literal(values.substitute(text))} for name, text in env.items()],
    }
    return {field: value for field, value in bundle.items() if value is not None}


def _pod_spec(roles: Sequence[Role]) -> Json:
    spec: Json = {}
    container: Json = {}
    if selector := _common(roles, "capabilities", lambda role: role.resource.capabilities):
        spec["nodeSelector"] = dict(selector)
    for index, mount in enumerate(_common(roles, "mounts", lambda role: role.mounts)):
        name = f"torchx-{index}"
        source: Json = (
            {"hostPath": {"path": mount.src_path}}
            if isinstance(mount, BindMount)
            else {"persistentVolumeClaim": {"claimName": mount.src}}
        )
        spec.setdefault("volumes", []).append({"name": name, **source})
        where = {"name": name, "mountPath": mount.dst_path, "readOnly": mount.read_only}
        container.setdefault("volumeMounts", []).append(where)
    if ports := sorted({port for role in roles for port in role.port_map.values() if port}):
        container["ports"] = [{"containerPort": port} for port in ports]
    if container:
        spec["containers"] = [{"name": "trial", **container}]
    return spec
