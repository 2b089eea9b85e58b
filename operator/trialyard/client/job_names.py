"""What happens when a job's name is in use."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count

from trialyard.api.base import Json
from trialyard.api.documents import Document
from trialyard.api.fields import MAX_NAME
from trialyard.client.errors import TrialyardError
from trialyard.client.manifest import parse
from trialyard.model.identity import fingerprint

# What `kubectl get -o yaml` adds, which would tie a copy to its original.
OF_STORED_OBJECT = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")


def next_free(name: str, used: Collection[str]) -> str:
    """NAME, else NAME-2, NAME-3 and so on."""
    numbered = (f"{name[: MAX_NAME - len(str(n)) - 1].rstrip('.-')}-{n}" for n in count(2))
    return name if name not in used else next(each for each in numbered if each not in used)


def name_in_use(stored: Json, difference: str) -> TrialyardError:
    return TrialyardError(
        f"{stored['kind']} {stored['metadata']['name']} exists, {difference}. "
        "Run this as another job with --new or --name NAME, or delete that one first"
    )


def does_other_work(given: Json, applied: Json) -> bool:
    """Applying a manifest keeps a field that it leaves out, if kubectl or another client has set it."""
    ours, theirs = parse(Document(given)), parse(Document(applied))
    if isinstance(ours, list) or isinstance(theirs, list):
        return False
    return fingerprint("", ours) != fingerprint("", theirs)


def with_added_points(document: Document, stored: Json) -> Document:
    """A manifest still leads to its job after `trialyard add` has appended to search.startWith."""
    spec, points = document.body.get("spec"), stored["spec"].get("search", {}).get("startWith", [])
    search = spec.get("search") or {} if isinstance(spec, dict) else None
    if not (
        isinstance(spec, dict)
        and isinstance(search, dict)
        and isinstance(own := search.get("startWith", []), list)
    ):
        return document
    began_with = stored.get("status", {}).get("startingPoints", len(points))
    if not (began_with <= len(own) < len(points) and own == points[: len(own)]):
        return document
    return replace(document, body=document.body | {"spec": spec | {"search": search | {"startWith": points}}})
