"""What stands between the operator and the API server, and between the trials and the operator."""

import asyncio
import contextlib
import json
import ssl
import threading
from collections import Counter

import aiohttp
from aiohttp import web

_EXPIRED = {
    "type": "ERROR",
    "object": {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"},
}
_REFUSALS = {409: "Conflict", 429: "TooManyRequests", 500: "InternalError"}


class Proxies:
    """Both listen on loopback, in a thread of their own. `witness` is shown every write that lands."""

    def __init__(self, sandbox, rng, witness):
        self.injected = Counter()
        self.fault_rate = 0.0
        # Called when that many more writes have landed, before the last is answered.
        self.writes_until_kill, self.kill = None, None
        self.report_port = None
        self.link_is_cut = False
        self._sandbox, self._rng, self._witness = sandbox, rng, witness
        self._expiries, self._links = set(), set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._start())

    def close(self):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def expire_watches(self):
        self._loop.call_soon_threadsafe(lambda: [expiry.set() for expiry in self._expiries])

    def cut_link(self):
        self.link_is_cut = True
        self._loop.call_soon_threadsafe(lambda: [link.close() for link in self._links])

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    async def _start(self):
        tls = ssl.create_default_context(cafile=self._sandbox.authority)
        connector = aiohttp.TCPConnector(ssl=tls, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=None))
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._relay = await asyncio.start_server(self._link, "127.0.0.1", 0)
        self.api_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.report_url = f"http://127.0.0.1:{self._relay.sockets[0].getsockname()[1]}"

    async def _stop(self):
        self._relay.close()
        await self._runner.cleanup()
        await self._session.close()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()

    def _strikes(self, fault):
        strikes = self._rng.random() < self.fault_rate
        self.injected[fault] += strikes
        return strikes

    async def _handle(self, request):
        ours = any(
            f"/{plural}" in request.path for plural in ("pods", "services", "trialgroups", "tuningjobs")
        )
        writes = ours and request.method != "GET" and "dryRun" not in request.query
        status = self._rng.choice([409, 429, 500] if writes else [429, 500])
        if self._strikes(status):
            refusal = {"kind": "Status", "code": status, "reason": _REFUSALS[status], "message": "injected"}
            return web.json_response(refusal, status=status)
        headers = {
            name: request.headers[name]
            for name in ("Authorization", "Accept", "Content-Type")
            if name in request.headers
        }
        try:
            body = await request.read()
            url = self._sandbox.server + request.raw_path
            # The witness sees writes one at a time, in the order in which they land.
            async with self._witness.lock if writes else contextlib.nullcontext():
                if writes:
                    await self._witness.before(request.method, request.path, body, self._get)
                answer = await self._session.request(request.method, url, headers=headers, data=body or None)
                if writes and answer.status < 300:
                    self._witness.landed(request.method, request.path, body)
                    if self._kills() or self._strikes("dropped reply"):
                        answer.close()
                        raise ConnectionError
            async with answer:
                return await self._pass_on(request, answer)
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)

    def _kills(self):
        if self.writes_until_kill is None:
            return False
        self.writes_until_kill -= 1
        if self.writes_until_kill > 0:
            return False
        self.writes_until_kill = None
        self.injected["kill between writes"] += 1
        self.kill()
        return True

    async def _get(self, path):
        headers = {"Authorization": f"Bearer {self._sandbox.token}"}
        async with self._session.get(
            self._sandbox.server + path, headers=headers, raise_for_status=True
        ) as answer:
            return await answer.json()

    async def _pass_on(self, request, answer):
        response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
        await response.prepare(request)
        if request.query.get("watch") != "true":
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response
        expiry = asyncio.Event()
        self._expiries.add(expiry)
        try:
            # Once it has expired, a watch swallows one event and then says so, as a relist must make up for.
            async for line in answer.content:
                if expiry.is_set():
                    await response.write(json.dumps(_EXPIRED).encode() + b"\n")
                    break
                await response.write(line)
        finally:
            self._expiries.discard(expiry)
        return response

    async def _link(self, reader, writer):
        async def copy(source, sink):
            with contextlib.suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        self._links.add(writer)
        with contextlib.suppress(OSError, asyncio.CancelledError):
            if not self.link_is_cut:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.report_port)
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        self._links.discard(writer)
        writer.close()
