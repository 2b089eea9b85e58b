"""The connection that a call works through, and the API server's refusals as advice."""

import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from trialyard.api.base import Json
from trialyard.api.fields import DNS_LABEL
from trialyard.client.blocking import blocking
from trialyard.client.errors import TrialyardError
from trialyard.client.target import Target
from trialyard.kube.client import Api, ApiError, NoCluster, connect
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB, Kind
from trialyard.results.job import ReadError

T = TypeVar("T")

KINDS = {kind.name: kind for kind in (TUNING_JOB, TRIAL_GROUP)}
NOT_INSTALLED = (
    "this cluster has no Trialyard CRDs: install the Helm chart (docs/install.md), "
    "or try `trialyard run --sandbox`"
)
_FORBIDDEN = re.compile(
    r'User "(.*?)" cannot (\w+) resource "(.*?)".*?(?:in the namespace "(.*?)"|cluster scope)'
)
_SHOWN_SECONDS = 5
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


class _WatchErrors(logging.Handler):
    """Watches reconnect by themselves, and only log. This keeps their latest complaint for the screen."""

    _message, _until = "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self._message, self._until = record.getMessage(), time.monotonic() + _SHOWN_SECONDS

    @property
    def warning(self) -> str | None:
        return (
            f"This may be out of date; trying again: {self._message}"
            if time.monotonic() < self._until
            else None
        )


watch_errors = _WatchErrors()


@dataclass(frozen=True)
class Cluster:
    api: Api
    namespace: str
    target: Target

    def __post_init__(self) -> None:
        # It goes into URLs, where the answer to any other text would mislead.
        if not re.fullmatch(DNS_LABEL, self.namespace):
            raise TrialyardError(
                f"{self.namespace!r} is not a namespace's name, which has lower-case letters, digits and '-'"
            )

    async def find(self, kind: Kind, name: str) -> Json | None:
        if not _NAME.fullmatch(name):
            return None
        try:
            return await self.api.get(kind, self.namespace, name)
        except ApiError as error:
            if error.status == 404 and not is_unserved(error):
                return None
            raise

    async def get(self, kind: Kind, name: str) -> Json:
        found = await self.find(kind, name)
        if found is None:
            raise self.no_such(kind, name)
        return found

    async def job_or_trial(self, name: str) -> tuple[Kind, Json]:
        for kind in (TUNING_JOB, TRIAL_GROUP):
            if stored := await self.find(kind, name):
                return kind, stored
        raise self.no_such(TUNING_JOB, name)

    def no_such(self, kind: Kind, name: str) -> TrialyardError:
        return TrialyardError(
            f"no {kind.name} {name!r} in namespace {self.namespace!r}: "
            f"`kubectl get {kind.plural}` lists them, and -n picks another namespace"
        )


def is_unserved(error: ApiError) -> bool:
    """Whether the server lacks the whole kind, rather than one object."""
    return error.status == 404 and (not error.reason or "the requested resource" in error.message)


def advice(error: ApiError) -> str:
    if error.status == 0:
        return (
            f"{error.message}; check that the cluster is up, or pick another with --context or --kubeconfig"
        )
    if error.status == 401:
        return "the cluster does not accept your credentials: log in again, or pick another --context"
    if error.status == 403 and (found := _FORBIDDEN.search(error.message)):
        user, verb, resource, namespace = found.groups()
        if namespace:
            return (
                f"user {user!r} may not {verb} {resource} in namespace {namespace!r}: "
                "pick your own with -n, or ask an administrator for the right"
            )
        return (
            f"user {user!r} may not {verb} {resource} across the cluster: ask an administrator for the right"
        )
    return NOT_INSTALLED if is_unserved(error) else error.message


@asynccontextmanager
async def connected(target: Target) -> AsyncIterator[Cluster]:
    """A refusal that the body does not handle becomes a TrialyardError, with advice."""
    logging.getLogger("trialyard.kube").addHandler(watch_errors)
    try:
        async with connect(target.kubeconfig, target.context) as api:
            yield Cluster(api, target.namespace or api.namespace, target)
    except NoCluster as error:
        raise TrialyardError(
            f"{error}; name a cluster with --kubeconfig, or try `trialyard run --sandbox`"
        ) from error
    except ReadError as error:
        raise TrialyardError(str(error)) from error
    except ApiError as error:
        raise TrialyardError(advice(error)) from error


def in_cluster(target: Target, work: Callable[[Cluster], Awaitable[T]]) -> T:
    """Connects, and runs `work` to its end."""

    async def run() -> T:
        async with connected(target) as cluster:
            return await work(cluster)

    return blocking(run())
