"""Writes an object's whole status, and refuses a write that has not seen what someone else stored."""

from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import Kind

_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

# Who wrote the status, and when each last did.
_Writes = tuple[tuple[str, str], ...]


class StatusChanged(ApiError):
    """Someone else has written the status, such as a former leader whose last write came late.

    Nothing was written. The handle has moved on to `stored`, so the caller's next write replaces that.
    """

    def __init__(self, stored: Json, writer: str) -> None:
        super().__init__(409, "Conflict", f"{writer} has changed the status since it was read")
        self.stored = stored


@dataclass(slots=True)
class Handle:
    kind: Kind
    namespace: str
    name: str
    uid: str
    version: str
    status_writes: _Writes = ()

    @classmethod
    def of(cls, kind: Kind, item: Json) -> "Handle":
        metadata = item["metadata"]
        identity = metadata["namespace"], metadata["name"], metadata["uid"]
        return cls(kind, *identity, metadata["resourceVersion"], _status_writes(metadata))


async def write_status(api: Api, handle: Handle, status: Json) -> bool:
    """Returns False where the object is gone."""
    try:
        try:
            await _put(api, handle, status)
        except ApiError as error:
            if error.status != 409:
                raise
            stored = await api.get(handle.kind, handle.namespace, handle.name)
            if stored["metadata"]["uid"] != handle.uid:
                return False
            _catch_up(handle, stored, api.field_manager)
            await _put(api, handle, status)
    except ApiError as error:
        if error.status == 404 and error.reason == "NotFound" and handle.name in error.message:
            return False
        raise
    return True


async def _put(api: Api, handle: Handle, status: Json) -> None:
    kind = handle.kind
    metadata = {"name": handle.name, "resourceVersion": handle.version}
    written = await api.request(
        "PUT",
        kind.path(handle.namespace, handle.name, "status"),
        {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "status": status},
        query={"fieldManager": api.field_manager},
        accept=_METADATA_ONLY,
    )
    handle.version = written["metadata"]["resourceVersion"]


def _catch_up(handle: Handle, stored: Json, ourselves: str) -> None:
    """An edit of the spec or the metadata is no conflict, nor is a write of ours whose answer was lost."""
    seen, metadata = handle.status_writes, stored["metadata"]
    handle.version, handle.status_writes = metadata["resourceVersion"], _status_writes(metadata)
    for writer, time in handle.status_writes:
        if writer != ourselves and (writer, time) not in seen:
            raise StatusChanged(stored, writer)


def _status_writes(metadata: Json) -> _Writes:
    entries = metadata.get("managedFields") or ()
    return tuple(
        (entry.get("manager", ""), entry.get("time", ""))
        for entry in entries
        if entry.get("subresource") == "status"
    )
