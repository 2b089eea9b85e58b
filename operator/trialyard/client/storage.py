"""All that a client does with a job's `storage`. Each kind of storage is one class with these methods."""

from collections.abc import AsyncGenerator, Collection, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from trialyard.api.base import Json
from trialyard.api.trialgroup import TrialTemplate
from trialyard.client.bucket_storage import open_bucket
from trialyard.client.claim_storage import open_claim
from trialyard.client.cluster import Cluster


class Storage(Protocol):
    """Paths are as a status holds them. What fails raises TrialyardError."""

    #: What the names of new archives start with: it tells this namespace's from those of others.
    prefix: str

    async def has_archive(self, name: str, digest: str) -> bool: ...

    async def put_archive(self, name: str, chunks: Iterable[bytes], size: int, digest: str) -> None:
        """It is there whole, or not at all."""

    async def remove_archive(self, name: str) -> None: ...

    async def remove_old_archives(self, but: Collection[str]) -> None:
        """Those with the prefix that nobody can still be uploading."""

    def read_archive(self, name: str) -> AsyncGenerator[bytes, None]: ...

    def read_file(self, path: str) -> AsyncGenerator[bytes, None]: ...

    def read_folder(self, path: str) -> AsyncGenerator[bytes, None]:
        """Its content, as a tar stream."""

    async def size_of(self, path: str) -> int:
        """Roughly, in bytes."""


def template_of(stored: Json) -> TrialTemplate:
    """Of a TuningJob or a TrialGroup."""
    return TrialTemplate.model_validate(stored["spec"].get("trialTemplate", stored["spec"]), extra="ignore")


def open_storage(
    cluster: Cluster,
    template: TrialTemplate,
    purpose: Literal["upload", "download", "log"],
    *,
    node: str | None = None,
    image: str | None = None,
) -> AbstractAsyncContextManager[Storage]:
    """`node` is one on which a trial ran, and `image` replaces that of the pod which reaches a claim."""
    if template.storage and template.storage.url:
        return open_bucket(cluster, template, purpose)
    return open_claim(cluster, template, purpose, node, image)
