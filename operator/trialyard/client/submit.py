"""Starts a manifest's jobs: under another name, with changed fields, or with a folder of code."""

import copy
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trialyard.api.base import Json
from trialyard.api.documents import Document
from trialyard.api.fields import DNS_SUBDOMAIN, MAX_NAME
from trialyard.client.apply import Applied, apply_all
from trialyard.client.cluster import Cluster
from trialyard.client.code_archive import Archive, pack
from trialyard.client.code_store import refuse_too_large
from trialyard.client.errors import TrialyardError
from trialyard.client.manifest import is_ours, problems, refuse_invalid, refuse_unworkable, schema_for
from trialyard.client.overrides import override
from trialyard.client.progress import Progress, no_progress
from trialyard.client.storage import template_of


@dataclass(frozen=True)
class Submission:
    """Checked and packed with no cluster, so that what is wrong is refused before anything is created."""

    source: str
    documents: Sequence[Document]
    archive: Archive | None = None
    new: bool = False

    @classmethod
    def prepare(
        cls,
        manifest: Json | Sequence[Document],
        *,
        code: str | Path | Archive | None = None,
        name: str | None = None,
        new: bool = False,
        set: Sequence[str] = (),
        source: str = "the manifest",
    ) -> "Submission":
        """`source` is the manifest's file, or else what errors are to call it."""
        given = [Document(manifest)] if isinstance(manifest, dict) else manifest
        documents = [replace(each, body=copy.deepcopy(each.body)) for each in given]
        jobs = [each for each in documents if is_ours(each)]
        if not jobs:
            raise TrialyardError(f"{source} holds no TuningJob or TrialGroup")
        if name is not None:
            _rename(jobs, name, source)
        for job in jobs:
            _change(job, set, source)
            if code is not None or not isinstance(job.body.get("metadata"), dict):
                refuse_invalid(source, job)
            refuse_unworkable(source, job)
        if isinstance(code, str | Path):
            wants_sdk = any("trialyard_sdk" in json.dumps(job.body["spec"]) for job in jobs)
            code = pack(code, wants_sdk=wants_sdk, unhashed=Path(source))
        if code:
            for job in jobs:
                refuse_too_large(code, template_of(job.body))
        return cls(source, documents, code, new)

    async def apply(self, cluster: Cluster, progress: Progress = no_progress) -> list[Applied]:
        """`progress` hears of an upload to a job's storage."""
        return await apply_all(cluster, self.source, self.documents, self.archive, self.new, progress)


def _rename(jobs: Sequence[Document], name: str, source: str) -> None:
    if len(jobs) > 1:
        raise TrialyardError(f"--name needs one job, and {source} holds {len(jobs)}; --new renames each")
    if len(name) > MAX_NAME or not re.fullmatch(DNS_SUBDOMAIN, name):
        raise TrialyardError(
            f"--name: {name!r} is not a name, which has at most {MAX_NAME} "
            "lower-case letters, digits, '-' and '.'"
        )
    if isinstance(metadata := jobs[0].body.setdefault("metadata", {}), dict):
        metadata.pop("generateName", None)
        metadata["name"] = name


def _change(job: Document, settings: Sequence[str], source: str) -> None:
    if not settings:
        return
    if (schema := schema_for(job)) is None:
        refuse_invalid(source, job)
        return
    before = {str(problem) for problem in problems(job)}
    for setting in settings:
        override(job.body, schema, setting)
    if caused := [problem for problem in problems(job) if str(problem) not in before]:
        raise TrialyardError(f"with --set, {caused[0]}")
