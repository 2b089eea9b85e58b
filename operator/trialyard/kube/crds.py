"""Brings the CRDs up to this version. Helm cannot: a rollback would apply old ones, and strip stored jobs."""

import asyncio
import logging
from collections.abc import Iterator

from trialyard.api.base import Json
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import CRD
from trialyard.kube.retries import with_retries

logger = logging.getLogger(__name__)

# The API server takes a moment to use a new schema, and drops the new fields from writes until then.
_SETTLE_SECONDS = 2


async def upgrade_crds(api: Api, crds: list[Json]) -> None:
    changed = [await with_retries(_upgrade, api, crd) for crd in crds]
    if any(changed):
        await asyncio.sleep(_SETTLE_SECONDS)


async def _upgrade(api: Api, ours: Json) -> bool:
    name = ours["metadata"]["name"]
    try:
        stored = await api.get(CRD, None, name)
    except ApiError as error:
        if error.status == 404:
            return False
        raise
    if _is_newer(stored, ours):
        logger.info("the CRD %s is a later version's, and stays", name)
        return False
    _keep_fields(_schema(ours), _schema(stored))
    patch = {"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}, "spec": ours["spec"]}
    written = await api.patch(CRD, None, name, patch)
    return bool(written["metadata"]["generation"] != stored["metadata"]["generation"])


def _is_newer(stored: Json, ours: Json) -> bool:
    """Versions only add to the schema."""
    more_versions = len(stored["spec"]["versions"]) > len(ours["spec"]["versions"])
    return more_versions or set(_fields(_schema(stored))) > set(_fields(_schema(ours)))


def _schema(crd: Json) -> Json:
    schema: Json = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return schema


def _children(schema: Json) -> Json:
    nested = {f"[{key}]": schema.get(key) for key in ("items", "additionalProperties")}
    return {
        name: child
        for name, child in (schema.get("properties", {}) | nested).items()
        if isinstance(child, dict)
    }


def _fields(schema: Json, path: str = "") -> Iterator[str]:
    for name, child in _children(schema).items():
        yield f"{path}.{name}"
        yield from _fields(child, f"{path}.{name}")


def _keep_fields(ours: Json, stored: Json) -> None:
    """Should a version ever drop a field, objects that hold it still lose nothing."""
    known = _children(ours)
    for name, child in _children(stored).items():
        if name in known:
            _keep_fields(known[name], child)
        elif "properties" in ours and name in stored.get("properties", ()):
            ours["properties"][name] = child
