"""Applies a file's documents as `kubectl apply --server-side` would, but all of them or none."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trialyard.api.base import Json
from trialyard.api.code import Code
from trialyard.api.documents import Document
from trialyard.api.names import API_VERSION
from trialyard.client.cluster import KINDS, NOT_INSTALLED, Cluster, advice
from trialyard.client.code_archive import Archive
from trialyard.client.code_store import new_code, ship
from trialyard.client.errors import TrialyardError
from trialyard.client.job_names import (
    OF_STORED_OBJECT,
    does_other_work,
    name_in_use,
    next_free,
    with_added_points,
)
from trialyard.client.manifest import refuse_invalid
from trialyard.client.progress import Progress
from trialyard.client.storage import template_of
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import Kind

_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+")
_FIXED_FIELD = re.compile(r"([\w.]+): Forbidden: cannot be changed")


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
    file: str
    document: Document
    kind: Kind
    # In the document's own namespace.
    cluster: Cluster
    # It takes the next free name.
    new: bool

    @property
    def is_ours(self) -> bool:
        return self.kind in KINDS.values()

    @property
    def metadata(self) -> Json:
        return dict(self.document.body["metadata"])

    async def stored(self) -> Json | None:
        """The object that it would change."""
        name = None if self.new else self.metadata.get("name")
        return await self.cluster.find(self.kind, name) if name else None

    def with_code(self, code: Json | None) -> "_Planned":
        body = copy.deepcopy(self.document.body)
        body["spec"].get("trialTemplate", body["spec"])["code"] = code
        return replace(self, document=replace(self.document, body=body))


async def apply_all(
    cluster: Cluster,
    file: str,
    documents: Sequence[Document],
    archive: Archive | None,
    new: bool,
    progress: Progress,
) -> list[Applied]:
    """Every document passes a dry run before any is written. Jobs go last, after what they need."""
    plan = [await _planned(cluster, file, document, new) for document in documents]
    plan.sort(key=lambda each: (each.kind.name != "Namespace", each.is_ours))
    coming = {each.metadata.get("name") for each in plan if each.kind.name == "Namespace"}
    for each in plan:
        if each.kind.namespaced and each.cluster.namespace in coming:
            refuse_invalid(file, each.document)  # The server has no dry run for a namespace yet to be made.
        else:
            await _try_out(each, archive if each.is_ours else None)
    return [
        await (_write_with_code(each, archive, progress) if archive and each.is_ours else _write(each))
        for each in plan
    ]


async def _try_out(planned: _Planned, archive: Archive | None) -> None:
    if not planned.is_ours:
        await _write(planned, dry_run=True)
        return
    before = await planned.stored()
    if archive:
        planned = planned.with_code(_same_code(before, archive) or new_code(archive).to_json())
    elif before and _code_in(before) and not _code_in(planned.document.body):
        raise name_in_use(before, "and was run with --code, which is missing here")
    applied = await _write(planned, dry_run=True)
    if before and does_other_work(planned.document.body, applied.stored):
        raise name_in_use(before, "with a field that cannot be changed and that this manifest leaves out")


async def _write_with_code(planned: _Planned, archive: Archive, progress: Progress) -> Applied:
    written: list[Applied] = []

    async def write(code: Code) -> Json:
        written.append(await _write(planned.with_code(code.to_json())))
        return written[0].stored

    earlier = _same_code(await planned.stored(), archive)
    await ship(
        planned.cluster, archive, template_of(planned.with_code(earlier).document.body), write, progress
    )
    return written[0]


def _same_code(before: Json | None, archive: Archive) -> Json | None:
    """What a job of this name has shipped already."""
    earlier = _code_in(before) if before else None
    if before and (earlier or {}).get("hash") != archive.hash:
        raise name_in_use(before, "with other code")
    return earlier


def _code_in(job: Json) -> Json | None:
    match job:
        case {"spec": {"trialTemplate": {"code": dict(code)}}} | {"spec": {"code": dict(code)}}:
            return code
    return None


async def _planned(cluster: Cluster, file: str, document: Document, new: bool) -> _Planned:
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
    there = replace(cluster, namespace=str(own or cluster.namespace))
    planned = _Planned(
        file, document, kind, there, new and kind in KINDS.values() and "name" in body["metadata"]
    )
    before = await planned.stored() if planned.is_ours else None
    return replace(planned, document=with_added_points(document, before)) if before else planned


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


async def _write(planned: _Planned, *, dry_run: bool = False) -> Applied:
    kind, body, before = planned.kind, planned.document.body, None
    api, namespace = planned.cluster.api, planned.cluster.namespace
    try:
        if planned.new:
            return Applied(kind, await _create_under_free_name(planned, dry_run), "created")
        if "name" not in planned.metadata:
            return Applied(kind, await api.create(kind, namespace, body, dry_run), "created")
        before = await planned.stored()
        stored = await api.apply(kind, namespace, body, dry_run)
    except ApiError as error:
        if error.status not in (400, 422, 500):
            raise TrialyardError(advice(error)) from error
        refuse_invalid(planned.file, planned.document)
        if before and planned.is_ours and error.status == 422:
            cause = error.message.partition(" is invalid: ")[2] or error.message
            if fixed := _FIXED_FIELD.findall(cause):
                cause = f"{', '.join(fixed)} cannot be changed"
            raise name_in_use(before, f"and {cause}") from error
        again = (
            f"; to start afresh, `kubectl delete {kind.plural} {body['metadata']['name']}`" if before else ""
        )
        raise TrialyardError(f"{planned.file}:{planned.document.line}: {error.message}{again}") from error
    if before is None:
        return Applied(kind, stored, "created")
    return Applied(kind, stored, "unchanged" if _content(before) == _content(stored) else "configured")


async def _create_under_free_name(planned: _Planned, dry_run: bool) -> Json:
    """A create fails where an apply would merge, so two runs at once get a name each."""
    api, namespace, kind = planned.cluster.api, planned.cluster.namespace, planned.kind
    metadata = {key: value for key, value in planned.metadata.items() if key not in OF_STORED_OBJECT}
    used: set[str] = set()
    while True:
        name = next_free(planned.metadata["name"], used)
        used.add(name)
        if await planned.cluster.find(kind, name):
            continue
        try:
            body = planned.document.body | {"metadata": metadata | {"name": name}}
            return await api.create(kind, namespace, body, dry_run)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise


def _content(stored: Json) -> Json:
    given = {key: stored["metadata"].get(key) for key in ("labels", "annotations")}
    return {**stored, "metadata": given, "status": None}
