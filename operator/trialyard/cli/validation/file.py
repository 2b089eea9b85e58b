"""A file of manifests, read and checked alike by `validate`, `plan` and `run`."""

from typing import BinaryIO

from trialyard.api.documents import MAX_FILE_BYTES, Document, DocumentError, read_documents
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.cli.validation.warnings import warnings
from trialyard.client.manifest import is_addressed, is_ours, refuse_invalid, refuse_unworkable


def read_manifests(file: BinaryIO) -> list[Document]:
    """Prints the warnings, and refuses what the API server would take although it could only fail."""
    try:
        documents = read_documents(file.read(MAX_FILE_BYTES + 1))
    except DocumentError as error:
        raise Failure(f"{file.name}:{error.line}: {error.cause}") from error
    if not any(map(is_ours, documents)):
        for document in documents:
            refuse_invalid(file.name, document)
        raise Failure(f"{file.name} holds no TuningJob or TrialGroup; `trialyard init` writes one")
    for document in documents:
        for warning in warnings(document):
            show(f"Warning: {file.name}:{warning.line}: {warning}", stderr=True)
        refuse_unworkable(file.name, document)
        if not is_addressed(document):
            refuse_invalid(file.name, document)
            raise Failure(f"{file.name}:{document.line}: a document needs apiVersion, kind and metadata.name")
    return documents
