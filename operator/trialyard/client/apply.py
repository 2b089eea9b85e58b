"""Applies a file's documents as `kubectl apply --server-side` would, but all of them or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trialyard.api.base import Json
from trialyard.api.documents import Document
from trialyard.api.names import API_VERSION
from trialyard.client.cluster import KINDS, NOT_INSTALLED, Cluster, advice
from trialyard.client.errors import TrialyardError
from trialyard.client.manifest import refuse_invalid
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import Kind

_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+")


@dataclass(frozen=True)
class Applied:
    kind: Kind
    stored: Json
    outcome: str

    @property
    def is_ours(self) -> bool:
        return self.kind in KINDS.values()

    def __str__(self) -> str:
        return f"{self.kind.name} {self.stored['metadata']['name']} {self.outcome}"


@dataclass(frozen=True)
class _Planned:
    document: Document
    kind: Kind
    namespace: str


async def apply_all(cluster: Cluster, file: str, documents: Sequence[Document]) -> list[Applied]:
    """Every document passes a dry run before any is written. Jobs go last, after what they need."""
    plan = [await _planned(cluster, file, document) for document in documents]
    plan.sort(key=lambda each: (each.kind.name != "Namespace", each.kind in KINDS.values()))
    coming = {each.document.body["metadata"].get("name") for each in plan if each.kind.name == "Namespace"}
    for each in plan:
        if each.kind.namespaced and each.namespace in coming:
            refuse_invalid(file, each.document)  # The server has no dry run for a namespace yet to be made.
        else:
            await _write(cluster, file, each, dry_run=True)
    return [await _write(cluster, file, each, dry_run=False) for each in plan]


async def _planned(cluster: Cluster, file: str, document: Document) -> _Planned:
    body = document.body
    api_version, name, where = body["apiVersion"], body["kind"], f"{file}:{document.line}"
    own, asked = body["metadata"].get("namespace"), cluster.target.namespace
    if own and asked and own != asked:
        raise TrialyardError(
            f"{where}: metadata.namespace is {own!r} but -n says {asked!r}; drop one of them"
        )
    kind = await _served_kind(cluster, api_version, name)
    if kind is None:
        refuse_invalid(file, document)
        raise TrialyardError(
            NOT_INSTALLED
            if api_version == API_VERSION
            else f"{where}: this cluster has no {name} in {api_version}"
        )
    return _Planned(document, kind, str(own or cluster.namespace))


async def _served_kind(cluster: Cluster, api_version: str, name: str) -> Kind | None:
    if not _API_VERSION.fullmatch(api_version):
        return None
    try:
        listed = await cluster.api.request(
            "GET", "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        )
    except ApiError as error:
        if error.status == 404:
            return None
        raise
    for resource in listed.get("resources", ()):
        if resource["kind"] == name and "/" not in resource["name"]:
            return Kind(api_version, name, resource["name"], resource["namespaced"])
    return None


async def _write(cluster: Cluster, file: str, planned: _Planned, *, dry_run: bool) -> Applied:
    kind, namespace, body = planned.kind, planned.namespace, planned.document.body
    name, before = body["metadata"].get("name"), None
    try:
        if name is None:
            return Applied(kind, await cluster.api.create(kind, namespace, body, dry_run), "created")
        before = await replace(cluster, namespace=namespace).find(kind, name)
        stored = await cluster.api.apply(kind, namespace, body, dry_run)
    except ApiError as error:
        if error.status not in (400, 422, 500):
            raise TrialyardError(advice(error)) from error
        refuse_invalid(file, planned.document)
        hint = (
            f"; to start afresh, `kubectl delete {kind.plural} {name}` or pick another name" if before else ""
        )
        raise TrialyardError(f"{file}:{planned.document.line}: {error.message}{hint}") from error
    if before is None:
        return Applied(kind, stored, "created")
    return Applied(kind, stored, "unchanged" if _content(before) == _content(stored) else "configured")


def _content(stored: Json) -> Json:
    given = {key: stored["metadata"].get(key) for key in ("labels", "annotations")}
    return {**stored, "metadata": given, "status": None}
