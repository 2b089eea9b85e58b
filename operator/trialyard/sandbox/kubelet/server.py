"""The kubelet's endpoints for logs and exec, which the API server calls."""

import contextlib
import datetime
import ssl
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from aiohttp import web

from trialyard.sandbox.kubelet.container import Container
from trialyard.sandbox.kubelet.exec_session import serve_exec
from trialyard.sandbox.kubelet.logs import Log, LogQuery
from trialyard.sandbox.kubelet.pod import Pod
from trialyard.sandbox.kubelet.status import NEVER_FOUND, Waiting
from trialyard.sandbox.ports import LOOPBACK


async def serve(credentials: Path, find_pod: Callable[[str, str], Pod | None]) -> int:
    """Starts the server and returns its port."""

    def find(request: web.Request) -> tuple[Pod, Container]:
        namespace, name, container = (request.match_info[key] for key in ("namespace", "pod", "container"))
        pod = find_pod(namespace, name)
        if pod is None:
            raise web.HTTPNotFound(text=f'pod "{name}" does not exist')
        found = next((each for each in pod.containers if each.status.name == container), None)
        if found is None:
            raise web.HTTPNotFound(text=f'container "{container}" not found in pod "{name}"')
        return pod, found

    async def container_logs(request: web.Request) -> web.StreamResponse:
        return await _stream(
            request, _log_of(*find(request), previous=request.query.get("previous") == "true")
        )

    async def execute(request: web.Request) -> web.StreamResponse:
        _, container = find(request)
        if not container.can_execute:
            raise web.HTTPBadRequest(text=f'container "{container.status.name}" runs no process')
        return await serve_exec(request, container)

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", container_logs)
    app.router.add_route("*", "/exec/{namespace}/{pod}/{container}", execute)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    # Only the API server holds a client certificate, and it has authorized the user.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(credentials / "server.pem")
    context.load_verify_locations(credentials / "ca.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=context, backlog=1024).start()
    return int(runner.addresses[0][1])


def _log_of(pod: Pod, container: Container, *, previous: bool) -> Log:
    subject, state = f'container "{container.status.name}" in pod "{pod.name}"', container.status.state
    if previous and container.previous_log is None:
        raise web.HTTPBadRequest(text=f"previous terminated {subject} not found")
    if log := container.previous_log if previous else container.log:
        return log
    if isinstance(state, Waiting) and not pod.failure:
        raise web.HTTPBadRequest(text=f"{subject} is waiting to start: {state.reason}")
    raise web.HTTPBadRequest(text=f"{subject} is {'terminated' if state is NEVER_FOUND else 'not available'}")


def _parse(parameters: Mapping[str, str]) -> LogQuery:
    since = 0.0
    if "sinceTime" in parameters:
        since = datetime.datetime.fromisoformat(parameters["sinceTime"]).timestamp()
    elif "sinceSeconds" in parameters:
        since = time.time() - int(parameters["sinceSeconds"])
    return LogQuery(
        follow=parameters.get("follow") == "true",
        timestamps=parameters.get("timestamps") == "true",
        since_nanoseconds=round(since * 1000) * 10**6,
        tail_lines=int(parameters["tailLines"]) if "tailLines" in parameters else None,
    )


async def _stream(request: web.Request, log: Log) -> web.StreamResponse:
    """The API server has already checked the query."""
    allowance = int(request.query.get("limitBytes", 2**63))
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        async with contextlib.aclosing(log.read(_parse(request.query))) as chunks:
            async for chunk in chunks:
                await response.write(chunk[:allowance])
                allowance -= len(chunk)
                if allowance <= 0:
                    break
    return response
