"""A server on loopback, for what a real API server cannot be made to do: a proxy's or a network's faults."""

import asyncio
import contextlib
import functools
import json

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from trialyard.kube.client import connect


def in_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 120))

    return run


def write_kubeconfig(folder, server, user=None, **cluster):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "u", "user": user or {"token": "secret"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"


@contextlib.asynccontextmanager
async def served_by(handler, folder):
    """A client whose every request goes to the handler."""
    async with (
        RawTestServer(handler) as server,
        connect(write_kubeconfig(folder, str(server.make_url("")))) as api,
    ):
        yield api


@contextlib.asynccontextmanager
async def running(work):
    """Runs it in the background, and raises what it raised."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def hang():
    await asyncio.Event().wait()


def refusal(status, reason="", **headers):
    return web.json_response({"reason": reason, "message": "refused"}, status=status, headers=headers)
