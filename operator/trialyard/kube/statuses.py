"""Writes an object's whole status, guarded by its resourceVersion so that no stale write can land."""

from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import Kind

_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


@dataclass(slots=True)
class Handle:
    kind: Kind
    namespace: str
    name: str
    uid: str
    version: str

    @classmethod
    def of(cls, kind: Kind, item: Json) -> "Handle":
        metadata = item["metadata"]
        return cls(
            kind, metadata["namespace"], metadata["name"], metadata["uid"], metadata["resourceVersion"]
        )


async def write_status(api: Api, handle: Handle, status: Json) -> bool:
    """Returns False where the object is gone."""
    kind = handle.kind
    path = kind.path(handle.namespace, handle.name, "status")
    metadata = {"name": handle.name, "resourceVersion": handle.version}
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "status": status}
    try:
        try:
            written = await api.request("PUT", path, body, accept=_METADATA_ONLY)
        except ApiError as error:
            if error.status != 409:
                raise
            # The user has edited the object, or the answer to our last write was lost.
            current = (await api.get(kind, handle.namespace, handle.name))["metadata"]
            if current["uid"] != handle.uid:
                return False
            metadata["resourceVersion"] = handle.version = current["resourceVersion"]
            written = await api.request("PUT", path, body, accept=_METADATA_ONLY)
    except ApiError as error:
        if error.status == 404 and error.reason == "NotFound" and handle.name in error.message:
            return False
        raise
    handle.version = written["metadata"]["resourceVersion"]
    return True
