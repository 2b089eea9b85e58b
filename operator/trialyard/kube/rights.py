"""Checks at start that the operator has its CRDs and permissions, so that what lacks is named once."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from trialyard.api.names import API_VERSION
from trialyard.kube import kinds
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import Kind
from trialyard.kube.retries import with_retries


class Right(NamedTuple):
    kind: Kind
    verbs: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""


_CLUSTER_WIDE = [
    Right(kinds.NODE, "list watch"),
    Right(kinds.POD, "list watch"),
    Right(kinds.VOLUME, "list watch"),
    Right(kinds.TOKEN_REVIEW, "create"),
]
_WHERE_WATCHED = [
    Right(kinds.TUNING_JOB, "get list watch patch delete"),
    Right(kinds.TUNING_JOB, "update", "status"),
    Right(kinds.TRIAL_GROUP, "get list watch create patch delete"),
    Right(kinds.TRIAL_GROUP, "update", "status"),
    Right(kinds.POD, "create patch delete"),
    Right(kinds.POD, "get", "log"),
    Right(kinds.SERVICE, "create delete"),
    Right(kinds.EVENT, "create"),
    Right(kinds.QUOTA, "list watch"),
    Right(kinds.LIMIT_RANGE, "list watch"),
    Right(kinds.CLAIM, "list watch"),
]


class NotInstalled(Exception):
    """A CRD or a permission is missing, or the Secret cannot be used."""


async def check_crds(api: Api) -> None:
    try:
        resources = (await with_retries(api.request, "GET", f"/apis/{API_VERSION}"))["resources"]
    except ApiError as error:
        if error.status != 404:
            raise
        resources = []
    for kind in (kinds.TUNING_JOB, kinds.TRIAL_GROUP):
        if kind.plural not in {entry["name"] for entry in resources}:
            raise NotInstalled(
                f"the CRD {kind.plural}.{_group(kind)} is missing; install the chart, or apply crds/"
            )


async def check_rights(api: Api, namespaces: Sequence[str], extra: Sequence[Right]) -> None:
    watched = [right._replace(namespace=each) for each in namespaces or [""] for right in _WHERE_WATCHED]
    needed = [*_CLUSTER_WIDE, *watched, *extra]
    answers = await asyncio.gather(
        *(_if_missing(api, right, verb) for right in needed for verb in right.verbs.split())
    )
    if missing := [answer for answer in answers if answer]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise NotInstalled(f"the operator has no permission to {', '.join(missing[:5])}{more}")


async def _if_missing(api: Api, right: Right, verb: str) -> str | None:
    kind, _, subresource, namespace, name = right
    asked = {
        "group": _group(kind),
        "resource": kind.plural,
        "subresource": subresource,
        "verb": verb,
        "namespace": namespace,
        "name": name,
    }
    review = await with_retries(
        api.create, kinds.ACCESS_REVIEW, None, {"spec": {"resourceAttributes": asked}}
    )
    if review["status"]["allowed"]:
        return None
    resource = "/".join(filter(None, (kind.plural, subresource, name)))
    return f"{verb} {resource}" + (f" in {namespace}" if namespace else "")


def _group(kind: Kind) -> str:
    return kind.api_version.rpartition("/")[0]
