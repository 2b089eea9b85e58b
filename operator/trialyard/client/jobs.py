"""The ways to come by a `Job`: start one, name one, or open a results folder."""

import os
import warnings
from pathlib import Path

from trialyard.api.base import Json
from trialyard.api.documents import MAX_FILE_BYTES, Document, DocumentError, read_documents
from trialyard.api.tuningjob import TuningJob
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.job import Job
from trialyard.client.manifest import is_addressed, is_ours, refuse_invalid
from trialyard.client.reading import InFolder
from trialyard.client.submit import Submission
from trialyard.client.target import Target
from trialyard.kube.kinds import TUNING_JOB

StrPath = str | os.PathLike[str]


def submit(
    manifest: StrPath | Json | TuningJob,
    *,
    code: StrPath | None = None,
    name: str | None = None,
    new: bool = False,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: StrPath | None = None,
) -> Job:
    """Starts a job and returns at once. `code`, `name` and `new` are as the options of `trialyard run`."""
    source, documents = _documents(manifest)
    if [each.body["kind"] for each in documents if is_ours(each)] != [TUNING_JOB.name]:
        for document in documents:
            refuse_invalid(source, document)
        raise TrialyardError(f"{source} must hold one TuningJob, and no TrialGroup")
    submission = Submission.prepare(
        documents, code=None if code is None else Path(code), name=name, new=new, source=source
    )
    for document in submission.documents:
        refuse_invalid(source, document)
        if not is_addressed(document):
            raise TrialyardError(f"{source}: a document needs apiVersion, kind and metadata.name")
    return started(submission, target_of(namespace, context, kubeconfig))


def get(
    name: str, *, namespace: str | None = None, context: str | None = None, kubeconfig: StrPath | None = None
) -> Job:
    """A job in the cluster."""
    target = target_of(namespace, context, kubeconfig)
    return Job.in_cluster(target, in_cluster(target, lambda cluster: cluster.get(TUNING_JOB, name)))


def load(folder: StrPath) -> Job:
    """A job as `pull` or a run in a sandbox has saved it. It needs no cluster."""
    path = Path(folder).expanduser()
    found = InFolder(path).read()
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    return Job(path.absolute(), found)


def target_of(namespace: str | None, context: str | None, kubeconfig: StrPath | None) -> Target:
    return Target(
        namespace, context, None if kubeconfig is None else str(Path(kubeconfig).expanduser().absolute())
    )


def started(submission: Submission, target: Target) -> Job:
    for warning in submission.archive.warnings if submission.archive else ():
        warnings.warn(warning, stacklevel=3)

    async def apply(cluster: Cluster) -> Json:
        return next(each.stored for each in await submission.apply(cluster) if each.is_ours)

    return Job.in_cluster(target, in_cluster(target, apply))


def _documents(manifest: StrPath | Json | TuningJob) -> tuple[str, list[Document]]:
    if isinstance(manifest, TuningJob):
        return "the manifest", [Document(manifest.model_copy(update={"status": None}).to_json())]
    if isinstance(manifest, dict):
        return "the manifest", [Document(manifest)]
    path = Path(manifest).expanduser()
    try:
        with path.open("rb") as file:
            return str(path), read_documents(file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise TrialyardError(f"cannot read {path}: {error.strerror}") from error
    except DocumentError as error:
        raise TrialyardError(f"{path}:{error.line}: {error.cause}") from error
