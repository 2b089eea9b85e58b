"""Runs a replica under kopf, which gives it its TuningJobs, its liveness probe and its shutdown."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, cast

import kopf

from trialyard.api.config import Config
from trialyard.api.names import GROUP, VERSION
from trialyard.controllers.options import Options
from trialyard.controllers.replica import Replica
from trialyard.kube.client import Api, connect
from trialyard.kube.kinds import TUNING_JOB
from trialyard.kube.rights import check_installation

# The API server takes objects nested 10,000 deep, which must be decoded to be refused.
_RECURSION_LIMIT = 12_000
# At Python's 700, requests in flight are aged into the oldest generation, whose collections walk every trial.
_ALLOCATIONS_PER_COLLECTION = 10_000


class _Forever:
    """Endless back-offs: kopf would otherwise end the operator after a minute without an API server."""

    def __iter__(self) -> Iterator[float]:
        return chain((0.2, 0.5, 1), repeat(2))


async def run_operator(options: Options, config: Config) -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    # The Lease has a client of its own, so that renewing it never queues behind other calls.
    async with (
        connect(options.kubeconfig, options.context) as api,
        connect(options.kubeconfig, options.context) as lease_api,
    ):
        lease = options.lease_namespace or api.namespace, options.lease_name
        await check_installation(api, options.namespaces, lease if options.leader_elect else None)
        replica = Replica(api, lease_api, options, config)
        # A full collection would otherwise walk every imported module, in the middle of a hand-over.
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        work, stop = asyncio.create_task(replica.run()), asyncio.Event()
        work.add_done_callback(lambda _: stop.set())
        host = f"[{options.address}]" if ":" in options.address else options.address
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
    async def login(**_: Any) -> kopf.ConnectionInfo:
        settings = api.credentials.settings
        scheme, _space, token = (await asyncio.to_thread(api.credentials.authorization) or "").partition(" ")
        return kopf.ConnectionInfo(
            server=api.server,
            ca_path=settings.ssl_ca_cert,
            insecure=not settings.verify_ssl,
            scheme=scheme or None,
            token=token or None,
            certificate_path=settings.cert_file,
            private_key_path=settings.key_file,
            proxy_url=settings.proxy,
        )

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
