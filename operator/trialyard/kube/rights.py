"""Checks at start that the operator has its CRDs and permissions, so that what lacks is named once."""

import asyncio
from collections.abc import Sequence

from trialyard.api.base import Json
from trialyard.api.names import API_VERSION
from trialyard.kube import kinds
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import Kind

_Right = tuple[Kind, str, str]

_CLUSTER_WIDE: list[_Right] = [
    (kinds.NODE, "", "list watch"),
    (kinds.POD, "", "list watch"),
    (kinds.VOLUME, "", "list watch"),
    (kinds.TOKEN_REVIEW, "", "create"),
]
_WHERE_WATCHED: list[_Right] = [
    (kinds.TUNING_JOB, "", "get list watch patch delete"),
    (kinds.TUNING_JOB, "status", "update"),
    (kinds.TRIAL_GROUP, "", "get list watch create patch delete"),
    (kinds.TRIAL_GROUP, "status", "update"),
    (kinds.POD, "", "create patch delete"),
    (kinds.POD, "log", "get"),
    (kinds.SERVICE, "", "create delete"),
    (kinds.EVENT, "", "create"),
    (kinds.QUOTA, "", "list watch"),
    (kinds.LIMIT_RANGE, "", "list watch"),
    (kinds.CLAIM, "", "list watch"),
]


class NotInstalled(Exception):
    """A CRD or a permission is missing."""


async def check_installation(api: Api, namespaces: Sequence[str], lease: tuple[str, str] | None) -> None:
    try:
        served = {
            entry["name"]
            for entry in (await _request_with_retries(api, "GET", f"/apis/{API_VERSION}"))["resources"]
        }
    except ApiError as error:
        if error.status != 404:
            raise
        served = set()
    for kind in (kinds.TUNING_JOB, kinds.TRIAL_GROUP):
        if kind.plural not in served:
            raise NotInstalled(
                f"the CRD {kind.plural}.{_group(kind)} is missing; install the chart, or apply crds/"
            )

    needed = [(right, "") for right in _CLUSTER_WIDE]
    needed += [(right, namespace) for namespace in namespaces or [""] for right in _WHERE_WATCHED]
    if lease:
        needed.append(((kinds.LEASE, "", "get create update"), lease[0]))
    answers = await asyncio.gather(
        *(
            _missing_right(
                api, kind, subresource, verb, namespace, lease[1] if lease and kind is kinds.LEASE else ""
            )
            for (kind, subresource, verbs), namespace in needed
            for verb in verbs.split()
        )
    )
    if missing := [answer for answer in answers if answer]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise NotInstalled(f"the operator has no permission to {', '.join(missing[:5])}{more}")


async def _missing_right(
    api: Api, kind: Kind, subresource: str, verb: str, namespace: str, name: str
) -> str | None:
    asked = {
        "group": _group(kind),
        "resource": kind.plural,
        "subresource": subresource,
        "verb": verb,
        "namespace": namespace,
        "name": "" if verb == "create" else name,
    }
    review = await _request_with_retries(
        api, "POST", kinds.ACCESS_REVIEW.path(None), {"spec": {"resourceAttributes": asked}}
    )
    if review["status"]["allowed"]:
        return None
    resource = f"{kind.plural}/{subresource}" if subresource else kind.plural
    return f"{verb} {resource}" + (f" in {namespace}" if namespace else "")


async def _request_with_retries(api: Api, method: str, path: str, body: Json | None = None) -> Json:
    for pause in (0.1, 0.5, 1, 2, 4):
        try:
            return await api.request(method, path, body)
        except ApiError as error:
            if not error.transient:
                raise
        await asyncio.sleep(pause)
    return await api.request(method, path, body)


def _group(kind: Kind) -> str:
    return kind.api_version.rpartition("/")[0]
