"""Runs a replica under kopf, which gives it its TuningJobs, its liveness probe and its shutdown."""

import asyncio
import asyncio.sslproto
import contextlib
import gc
import sys
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, cast
from urllib.parse import urlsplit

import kopf

from trialyard.api.config import Config
from trialyard.api.names import GROUP, VERSION
from trialyard.controllers.options import Options
from trialyard.controllers.replica import Replica
from trialyard.generate.crds import crds
from trialyard.kube.certificates import make_certificate, stored_certificate
from trialyard.kube.client import Api, connect
from trialyard.kube.crds import upgrade_crds
from trialyard.kube.kinds import CRD, LEASE, SECRET, SUBJECT_ACCESS_REVIEW, TRIAL_GROUP, TUNING_JOB
from trialyard.kube.kopf_session import kopf_session
from trialyard.kube.retries import with_retries
from trialyard.kube.rights import Right, check_crds, check_rights
from trialyard.reporting.tls import Tls, TlsFromFiles, TlsFromSecret

# The API server takes objects nested 10,000 deep, which must be decoded to be refused.
_RECURSION_LIMIT = 12_000
# At Python's 700, requests in flight are aged into the oldest generation, whose collections walk every trial.
_ALLOCATIONS_PER_COLLECTION = 10_000
# asyncio fills 256 KiB for each TLS connection, and each running trial holds one. A record is 16 KiB at most.
_TLS_BUFFER_BYTES = 32 * 1024
# Beside a thread that loads a job or draws a trial, the loop waits this long after each call to the system.
_SWITCH_SECONDS = 0.0005


class _Forever:
    """Endless back-offs: kopf would otherwise end the operator after a minute without an API server."""

    def __iter__(self) -> Iterator[float]:
        return chain((0.2, 0.5, 1), repeat(2))


async def run_operator(options: Options, config: Config) -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    sys.setswitchinterval(_SWITCH_SECONDS)
    # The Lease has a client of its own, so that renewing it never queues behind other calls.
    async with (
        connect(options.kubeconfig, options.context) as api,
        connect(options.kubeconfig, options.context) as lease_api,
    ):
        await check_crds(api)
        await check_rights(api, options.namespaces, list(_rights_for(options, api.namespace)))
        if options.upgrade_crds:
            await upgrade_crds(api, crds())
        # The Secret is no part of leading, so it too is kept by the client that needs no Lease to write.
        replica = Replica(api, lease_api, options, config, await _tls(lease_api, options))
        # A full collection would otherwise walk every imported module, in the middle of a hand-over.
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        work, stop = asyncio.create_task(replica.run()), asyncio.Event()
        work.add_done_callback(lambda _: stop.set())
        # kopf listens on one family of addresses, and the kubelet probes the pod's own.
        address = options.address or options.advertise_address or "0.0.0.0"
        host = f"[{address}]" if ":" in address else address
        await kopf.operator(
            registry=_handlers(api, replica, work),
            settings=_settings(),
            standalone=True,
            # Left to itself kopf looks the user up, and in a pod the user has no name.
            identity=cast(Any, "trialyard"),
            clusterwide=not options.namespaces,
            namespaces=options.namespaces,
            liveness_endpoint=f"http://{host}:{options.health_port}/healthz" if options.health_port else None,
            stop_flag=stop,
        )
        if work.done() and not work.cancelled():
            work.result()


def _rights_for(options: Options, namespace: str) -> Iterator[Right]:
    if options.leader_elect:
        lease = Right(LEASE, "create", namespace=options.lease_namespace or namespace)
        yield from (lease, lease._replace(verbs="get update", name=options.lease_name))
    if options.tls_secret:
        yield Right(SECRET, "get create patch", namespace=namespace, name=options.tls_secret)
    if options.metrics_auth:
        yield Right(SUBJECT_ACCESS_REVIEW, "create")
    if options.upgrade_crds:
        yield from (
            Right(CRD, "get patch", name=f"{kind.plural}.{GROUP}") for kind in (TUNING_JOB, TRIAL_GROUP)
        )


async def _tls(api: Api, options: Options) -> Tls | None:
    host = urlsplit(options.url_for_pods).hostname or ""
    if name := options.tls_secret:
        certificate = await with_retries(stored_certificate, api, name, host, make_certificate(host))
        return TlsFromSecret(host, api, name, certificate)
    if options.tls_cert and options.tls_key:
        return TlsFromFiles(host, options.tls_cert, options.tls_key, options.tls_ca)
    return None


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.networking.error_backoffs = _Forever()
    settings.networking.connect_timeout = 10
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.queueing.exit_timeout = 0.1
    return settings


def _handlers(api: Api, replica: Replica, work: asyncio.Task[None]) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=api.server, aiohttp_session=kopf_session(api))

    @kopf.on.event(GROUP, VERSION, TUNING_JOB.plural, registry=registry)
    async def job_event(event: kopf.RawEvent, **_: Any) -> None:
        replica.job_event(dict(event["object"]), deleted=event["type"] == "DELETED")

    @kopf.on.probe(id="planning", errors=kopf.ErrorsMode.PERMANENT, registry=registry)
    async def planning(**_: Any) -> str:
        if replica.stuck:
            raise kopf.PermanentError("the planning loop is stuck")
        return "ok"

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: Any) -> None:
        work.cancel()
        with contextlib.suppress(asyncio.CancelledError, Exception):
            await work

    return registry
