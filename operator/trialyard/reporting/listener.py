"""A port that speaks both TLS and plain HTTP, since a pod keeps the address that it started with."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator

from aiohttp import web

_HANDSHAKE_RECORD = b"\x16"
_FIRST_BYTE_SECONDS = 30


@contextlib.asynccontextmanager
async def listening(
    app: web.Application, address: str, port: int, tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    """An empty address means every address, of IPv4 and IPv6. A handler tells the two by `request.secure`."""
    loop = asyncio.get_running_loop()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    http = runner.server
    assert http
    opening: set[asyncio.Task[None]] = set()

    async def serve(connection: socket.socket) -> None:
        try:
            secure = await _first_byte(connection) == _HANDSHAKE_RECORD
            await loop.connect_accepted_socket(http, connection, ssl=tls if secure else None)
        except OSError:
            connection.close()

    class Accepted(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            # A transport cannot peek, so the socket is taken from it before it reads.
            task = loop.create_task(serve(transport.get_extra_info("socket").dup()))
            transport.close()
            opening.add(task)
            task.add_done_callback(opening.discard)

    try:
        server = await loop.create_server(Accepted if tls else http, address, port, backlog=1024)
        with contextlib.closing(server):
            yield
    finally:
        for task in opening:
            task.cancel()
        await runner.cleanup()


async def _first_byte(connection: socket.socket) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await asyncio.wait_for(readable.wait(), _FIRST_BYTE_SECONDS)
    finally:
        loop.remove_reader(connection)
    return connection.recv(1, socket.MSG_PEEK)
