"""A trial's shape, from dry runs of its pods: only admission knows what LimitRanges and webhooks add."""

import asyncio
from collections.abc import Iterable
from functools import partial

from trialyard.api.base import Json
from trialyard.api.config import Config
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.controllers.cpu_share import NamespaceShare
from trialyard.controllers.placing.observer import Observer
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD
from trialyard.manifests.constraints import section, set_resources
from trialyard.manifests.definition import Definition
from trialyard.manifests.pods import BadTemplate, sample_pod
from trialyard.placement.charge import charge_of
from trialyard.placement.gpus import WHOLE
from trialyard.placement.shape import Invalid, Shape
from trialyard.placement.shape_builder import Sized, build_shape, forbidden_pod, size_bundles

_LONGEST_MESSAGE = 1000
_RETRY_PAUSES = (0.1, 0.4, 1.5)


async def find_shape(
    api: Api, config: Config, observer: Observer, definition: Definition, share: NamespaceShare | None = None
) -> Shape | Waiting | Invalid:
    bundles = size_bundles(definition.template, definition.namespace, config)
    if isinstance(bundles, Invalid):
        return bundles
    dry_runs = [partial(_admit, api, observer, definition, *each) for each in enumerate(bundles)]
    answers = await asyncio.gather(*(share.create(each) if share else each() for each in dry_runs))
    if refusal := next((answer for answer in answers if isinstance(answer, Waiting)), None):
        return refusal
    admitted = [answer for answer in answers if isinstance(answer, dict)]
    shape = build_shape(
        definition.uid,
        definition.namespace,
        definition.template,
        definition.placement,
        bundles,
        admitted,
        observer.volumes,
        observer.catalog,
    )
    return forbidden_pod(shape, config) or shape


def sample_of(definition: Definition, index: int, sized: Sized) -> Json:
    pod = sample_pod(definition, index)
    gpus = [(WHOLE.resource, str(sized.sample_gpus))] if sized.sample_gpus else []
    if gpus and WHOLE.resource in dict(sized.quantities):
        raise BadTemplate(f"bundles[{index}] asks for both gpu and {WHOLE.resource}; keep one")
    try:
        set_resources(pod, [*sized.quantities, *gpus])
    except (AttributeError, TypeError) as error:
        raise BadTemplate("podTemplate: the resources of the container `trial` must be mappings") from error
    return pod


async def _admit(
    api: Api, observer: Observer, definition: Definition, index: int, sized: Sized
) -> Json | Waiting:
    namespace = definition.namespace
    try:
        pod = sample_of(definition, index, sized)
        return await _dry_run(api, namespace, pod)
    except BadTemplate as error:
        return _rejected(str(error))
    except ApiError as error:
        if error.transient:
            return Waiting(reason=WaitReason.UNAVAILABLE, message=error.message[:_LONGEST_MESSAGE])
        if error.status != 403 or "exceeded quota" not in error.message:
            return _rejected(error.message)
    # Quota is the last check, so the pod is sound. A job at its quota still needs a shape.
    for limits in observer.limit_ranges.get(namespace, {}).values():
        _apply_defaults(pod, limits)
    observer.retry_when_quota_allows(namespace, charge_of(pod))
    return pod


async def _dry_run(api: Api, namespace: str, pod: Json) -> Json:
    """A hiccup of the API server should not show as a refusal of the pod."""
    for pause in _RETRY_PAUSES:
        try:
            return await api.create(POD, namespace, pod, dry_run=True)
        except ApiError as error:
            if not error.transient:
                raise
        await asyncio.sleep(pause)
    return await api.create(POD, namespace, pod, dry_run=True)


def _apply_defaults(pod: Json, limits: Iterable[Json]) -> None:
    containers = [*pod["spec"]["containers"], *(pod["spec"].get("initContainers") or ())]
    for limit in limits:
        for container in containers if limit["type"] == "Container" else ():
            resources = section(container, "resources")
            own_limits = resources.get("limits") or {}
            resources["requests"] = (
                limit.get("defaultRequest", {}) | own_limits | (resources.get("requests") or {})
            )
            resources["limits"] = limit.get("default", {}) | own_limits


def _rejected(message: str) -> Waiting:
    return Waiting(reason=WaitReason.REJECTED, message=message[:_LONGEST_MESSAGE])
