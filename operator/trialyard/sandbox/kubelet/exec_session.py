"""One command in a running container, with its streams over a WebSocket."""

import asyncio
import json
import os
import signal
from contextlib import ExitStack, suppress

from aiohttp import WSMsgType, web

from trialyard.api.base import Json
from trialyard.kube.exec import PROTOCOL, STATUS, STDERR, STDIN, STDOUT
from trialyard.sandbox.kubelet.container import Container

_CHUNK = 256 * 1024


async def serve_exec(request: web.Request, container: Container) -> web.StreamResponse:
    socket = web.WebSocketResponse(protocols=[PROTOCOL], compress=False)
    if socket.can_prepare(request).protocol != PROTOCOL:
        raise web.HTTPBadRequest(text=f"the sandbox serves exec only over a WebSocket, as {PROTOCOL}")
    await socket.prepare(request)
    with suppress(ConnectionError):
        try:
            code = await _run(socket, container, request.query.getall("command"), "input" in request.query)
            status = _status(code)
        except (FileNotFoundError, PermissionError) as error:
            status = {"status": "Failure", "message": str(error)}
        await socket.send_bytes(STATUS + json.dumps(status).encode())
        await socket.close()
    return socket


async def _run(socket: web.WebSocketResponse, container: Container, argv: list[str], has_input: bool) -> int:
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (os.pipe() for _ in range(3))
        feed, out, err = (
            stack.enter_context(open(descriptor, mode, buffering=0))
            for descriptor, mode in ((to_stdin, "wb"), (from_stdout, "rb"), (from_stderr, "rb"))
        )
        try:
            child = container.execute(argv, stdin, stdout, stderr)
        finally:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)
        stack.callback(child.send, signal.SIGKILL)

        async def forward(pipe: object, channel: bytes) -> None:
            reader = asyncio.StreamReader(_CHUNK)
            transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
            stack.callback(transport.close)
            while chunk := await reader.read(_CHUNK):
                await socket.send_bytes(channel + chunk)

        async def take_input() -> None:
            async for message in socket:
                if message.type is WSMsgType.BINARY and message.data[:1] == STDIN and has_input:
                    with suppress(BrokenPipeError):
                        await _write(to_stdin, message.data[1:])
            child.send(signal.SIGKILL)

        os.set_blocking(to_stdin, False)
        if not has_input:
            feed.close()
        taking = asyncio.create_task(take_input())
        try:
            await asyncio.gather(forward(out, STDOUT), forward(err, STDERR))
            return await child.wait()
        finally:
            taking.cancel()
            await asyncio.gather(taking, return_exceptions=True)


async def _write(descriptor: int, data: bytes) -> None:
    loop, rest, writable = asyncio.get_running_loop(), memoryview(data), asyncio.Event()
    loop.add_writer(descriptor, writable.set)
    try:
        while rest:
            await writable.wait()
            writable.clear()
            with suppress(BlockingIOError):
                rest = rest[os.write(descriptor, rest) :]
    finally:
        loop.remove_writer(descriptor)


def _status(code: int) -> Json:
    if code == 0:
        return {"status": "Success"}
    return {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code: {code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }
