"""A file of manifests, read and checked alike by `validate`, `plan` and `run`."""

from collections.abc import Sequence
from typing import BinaryIO

from trialyard.api.documents import MAX_FILE_BYTES, Document, DocumentError, read_documents
from trialyard.api.problems import Problem, dotted
from trialyard.api.rules import FieldPath
from trialyard.api.trialgroup import TrialGroupSpec
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.cli.validation.manifest import is_ours, parse, problems
from trialyard.cli.validation.warnings import warnings
from trialyard.reporting.parser import PatternError, ReportParser
from trialyard.tuning.search import SpaceError, make_search
from trialyard.tuning.search.base import ParameterError, StartError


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
        found = checked(document)
        if isinstance(found, list) and any(not problem.refused_on_apply for problem in found):
            raise _refusal(file.name, found)
        if not _is_addressed(document):
            refuse_invalid(file.name, document)
            raise Failure(f"{file.name}:{document.line}: a document needs apiVersion, kind and metadata.name")
    return documents


def refuse_invalid(file: str, document: Document) -> None:
    if found := problems(document):
        raise _refusal(file, found)


def checked(document: Document) -> TuningJobSpec | TrialGroupSpec | list[Problem]:
    """Its spec or its problems, with a job set up as the operator would."""
    spec = parse(document)
    if not isinstance(spec, TuningJobSpec):
        return spec
    path: FieldPath
    try:
        ReportParser(spec.objective)
        make_search(spec, seed=0)
    except PatternError as error:
        path, cause = ("spec", "objective", "pattern"), error.cause
    except ParameterError as error:
        index = [parameter.name for parameter in spec.parameters].index(error.name)
        path, cause = ("spec", "parameters", index), error.cause
    except StartError as error:
        path, cause = ("spec", "search", "startWith", error.index), error.cause
    except SpaceError as error:
        path, cause = ("spec", "parameters"), str(error)
    else:
        return spec
    return [Problem(document.line_of(path), dotted(path), cause, refused_on_apply=False)]


def _refusal(file: str, found: Sequence[Problem]) -> Failure:
    more = f" (`trialyard validate` lists {len(found) - 1} more)" if len(found) > 1 else ""
    return Failure(f"{file}:{found[0].line}: {found[0]}{more}")


def _is_addressed(document: Document) -> bool:
    """Whether it has what a request's URL is made of."""
    body, metadata = document.body, document.body.get("metadata")
    name = metadata.get("name", metadata.get("generateName")) if isinstance(metadata, dict) else None
    return all(isinstance(part, str) for part in (body.get("apiVersion"), body.get("kind"), name))
