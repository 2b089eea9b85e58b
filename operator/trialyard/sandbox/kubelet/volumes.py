"""A pod's volumes, as folders."""

import asyncio
import contextlib
import json
import logging
import os
import posixpath
import time
from collections.abc import Callable
from pathlib import Path

from trialyard.api.base import Json
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import CLAIM, VOLUME
from trialyard.placement.volumes import is_read_only
from trialyard.sandbox.kubelet import sources
from trialyard.sandbox.kubelet.host import Host
from trialyard.sandbox.kubelet.sources import Missing
from trialyard.sandbox.objects import SERVICE_ACCOUNT

logger = logging.getLogger(__name__)

_LEFT_ALONE = ("/", "/dev/shm")
_REFRESH_SECONDS = 60
# The kinds of volume that are files made from API objects.
_PROJECTIONS = ("secret", "configMap", "downwardAPI")


class Volumes:
    def __init__(self, host: Host, folder: Path, current_pod: Callable[[], Json], allocatable: Json) -> None:
        self._host = host
        self._folder = folder
        self._current_pod = current_pod
        self._allocatable = allocatable
        self._namespace: str = current_pod()["metadata"]["namespace"]
        self._paths: dict[str, Path] = {}
        self._read_only: set[str] = set()
        # By audience and lifetime: the token, and when to renew it.
        self._tokens: dict[tuple[str, int], tuple[bytes, float]] = {}

    async def set_up(self) -> None:
        """Raises `Missing` while a volume cannot be had."""
        for volume in self._needed():
            try:
                self._paths[volume["name"]] = await self._set_up(volume)
            except (Missing, ApiError, OSError) as error:
                raise Missing(f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}') from error

    async def keep_fresh(self) -> None:
        """Renews tokens at half their life, and picks up changed sources."""
        projected = [volume for volume in self._needed() if _projections(volume)]
        while projected:
            await asyncio.sleep(_REFRESH_SECONDS)
            for volume in projected:
                try:
                    await self._set_up(volume)
                except (Missing, ApiError, OSError) as error:
                    logger.warning(
                        "Cannot refresh the volume %s in %s: %s", volume["name"], self._folder, error
                    )

    def mounts_of(self, container: Json) -> dict[str, str]:
        """Each mount path and the folder that stands for it."""
        mounts = {}
        for mount in container.get("volumeMounts", []):
            target = posixpath.normpath(posixpath.join("/", mount["mountPath"]))
            if target in _LEFT_ALONE or mount["name"] not in self._paths:
                continue
            path = self._paths[mount["name"]] / mount.get("subPath", "")
            if mount["name"] not in self._read_only or "subPath" not in mount:
                with contextlib.suppress(OSError):
                    path.mkdir(parents=True, exist_ok=True)
            if not os.path.exists(path):
                raise Missing(
                    f'failed to create subPath directory for volumeMount "{mount["name"]}" '
                    f'of container "{container["name"]}"'
                )
            mounts[target] = self._host.as_pods_see(path)
        return mounts

    def _needed(self) -> list[Json]:
        spec = self._current_pod()["spec"]
        containers = [*spec.get("initContainers", []), *spec["containers"]]
        mounted = {mount["name"] for container in containers for mount in container.get("volumeMounts", [])}
        # Nearly every pod has the API token volume, but a process can find it only through its spec.
        text = json.dumps(
            [[container.get(key) for key in ("command", "args", "env")] for container in containers]
        )
        if "/secrets/kubernetes.io/serviceaccount" not in text:
            mounted = {name for name in mounted if not name.startswith("kube-api-access-")}
        return [volume for volume in spec.get("volumes", []) if volume["name"] in mounted]

    async def _set_up(self, volume: Json) -> Path:
        if "hostPath" in volume:
            return Path(volume["hostPath"]["path"])
        if "persistentVolumeClaim" in volume:
            return await self._claimed_folder(volume["name"], volume["persistentVolumeClaim"])
        folder = self._folder / str(volume["name"])
        folder.mkdir(parents=True, exist_ok=True)
        for projection, mode in _projections(volume):
            for name, content in (await self._files(projection)).items():
                _write(folder / name, content, mode)
        return folder

    async def _claimed_folder(self, mounted_as: str, reference: Json) -> Path:
        client, name = self._host.client, reference["claimName"]
        claim = await client.attempt("GET", CLAIM.path(self._namespace, name))
        if claim is None:
            raise Missing(f'persistentvolumeclaim "{name}" not found')
        bound = claim["spec"].get("volumeName")
        volume = await client.attempt("GET", VOLUME.path(None, bound)) if bound else None
        if volume is None:
            raise Missing("PVC is not bound")
        if reference.get("readOnly") or is_read_only(volume):
            self._read_only.add(mounted_as)
        source = volume["spec"].get("hostPath") or volume["spec"].get("local")
        return Path(source["path"]) if source else self._host.layout.volume(self._namespace, name)

    async def _files(self, projection: Json) -> dict[str, bytes]:
        match projection:
            case {"secret": source}:
                return await self._keys(sources.SECRET, source.get("secretName") or source["name"], source)
            case {"configMap": source}:
                return await self._keys(sources.CONFIG_MAP, source["name"], source)
            case {"downwardAPI": source}:
                return {item["path"]: self._downward(item).encode() for item in source.get("items", [])}
            case {"serviceAccountToken": source}:
                return {source["path"]: await self._token(source)}
        return {}

    async def _keys(self, kind: str, name: str, source: Json) -> dict[str, bytes]:
        optional = source.get("optional", False)
        data = await sources.read_data(self._host.client, kind, self._namespace, name, optional)
        items = source.get("items")
        if not items:
            return data
        for item in items:
            if item["key"] not in data and not optional:
                what = "secret" if kind == sources.SECRET else "config"
                raise Missing(f"references non-existent {what} key: {item['key']}")
        return {item["path"]: data[item["key"]] for item in items if item["key"] in data}

    def _downward(self, item: Json) -> str:
        pod = self._current_pod()
        if "fieldRef" in item:
            return sources.field_value(pod, item["fieldRef"]["fieldPath"])
        selector = item["resourceFieldRef"]
        container = sources.container_named(pod, selector["containerName"])
        return sources.resource_value(container, selector, self._allocatable)

    async def _token(self, source: Json) -> bytes:
        audience, seconds = key = source.get("audience", ""), source["expirationSeconds"]
        token, renew_at = self._tokens.get(key, (b"", 0))
        if time.time() >= renew_at:
            token = await self._request_token(audience, seconds)
            self._tokens[key] = token, time.time() + seconds / 2
        return token

    async def _request_token(self, audience: str, seconds: int) -> bytes:
        pod = self._current_pod()
        identity = {key: pod["metadata"][key] for key in ("name", "uid")}
        request = {
            "audiences": [audience] if audience else [],
            "expirationSeconds": seconds,
            "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", **identity},
        }
        path = SERVICE_ACCOUNT.path(
            self._namespace, pod["spec"].get("serviceAccountName", "default"), "token"
        )
        answer = await self._host.client.request("POST", path, {"spec": request})
        return str(answer["status"]["token"]).encode()


def _projections(volume: Json) -> list[tuple[Json, int]]:
    """Each source of the volume's files, with their mode."""
    if projected := volume.get("projected"):
        return [(source, projected["defaultMode"]) for source in projected.get("sources") or []]
    return [({kind: volume[kind]}, volume[kind]["defaultMode"]) for kind in _PROJECTIONS if kind in volume]


def _write(path: Path, content: bytes, mode: int) -> None:
    """A reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("..draft")
    draft.write_bytes(content)
    draft.chmod(mode | 0o400)
    draft.replace(path)
