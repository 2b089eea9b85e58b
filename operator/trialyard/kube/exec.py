"""Runs a command in a pod's container, over a WebSocket."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence

import aiohttp
import orjson

from trialyard.api.names import TRIAL_CONTAINER
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import POD

# Every kubelet speaks it. It cannot close standard input, so a command must know how much to read.
PROTOCOL = "v4.channel.k8s.io"
# The first byte of each message.
STDIN, STDOUT, STDERR, STATUS = (bytes([number]) for number in range(4))
_KEPT_ERROR_BYTES = 500


class CommandFailed(Exception):
    """The message is the end of its standard error, or what the kubelet said."""


async def execute(
    api: Api, namespace: str, pod: str, command: Sequence[str], stdin: Iterable[bytes] | None = None
) -> AsyncGenerator[bytes, None]:
    """Yields its standard output, no faster than it is taken. If this ends with no error, that was all."""
    query = [("container", TRIAL_CONTAINER), ("stdout", "true"), ("stderr", "true")]
    query += [("stdin", str(stdin is not None).lower()), *(("command", word) for word in command)]
    async with api.websocket(POD.path(namespace, pod, "exec"), query, PROTOCOL) as socket:
        sending, complaint = asyncio.create_task(_send(socket, stdin or ())), b""
        try:
            async for message in socket:
                if message.type is not aiohttp.WSMsgType.BINARY:
                    break
                channel, data = message.data[:1], message.data[1:]
                if channel == STDOUT and data:
                    yield data
                elif channel == STDERR:
                    complaint = (complaint + data)[-_KEPT_ERROR_BYTES:]
                elif channel == STATUS and data:
                    if (status := orjson.loads(data))["status"] == "Success":
                        return
                    raise CommandFailed(complaint.decode(errors="replace").strip() or status["message"])
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
    raise ApiError(0, "Unreachable", f"the connection to pod {pod} broke")


async def _send(socket: aiohttp.ClientWebSocketResponse, chunks: Iterable[bytes]) -> None:
    try:
        for chunk in chunks:
            await socket.send_bytes(STDIN + chunk)
            await asyncio.sleep(0)
    except OSError:
        # The command would wait for the rest for ever.
        await socket.close()
