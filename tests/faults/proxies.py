"""What stands between the operator and the API server, and between the trials and the operator."""

import asyncio
import base64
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
_SLOW_WRITE_SECONDS = 0.2


class Proxies:
    """Both listen on loopback, in a thread of their own, and show what passes to `invariants`."""

    def __init__(self, cluster, rng, invariants):
        self.injected = Counter()
        self.fault_rate = 0.0
        # The operator is killed as the first write lands for which this is true, before it is answered.
        self.kill_at_write = None
        # Writes are slow, and the operator is killed as it next tells a trial to go on.
        self.kill_at_go_on = False
        self.link_is_cut = False
        self.operator = None
        self.cluster, self.invariants = cluster, invariants
        self._sandbox, self._rng = cluster.sandbox, rng
        # `invariants` sees writes one at a time, in the order in which they land.
        self._writing = asyncio.Lock()
        self._may_have_missed_a_write = False
        self._expiries, self._runners = set(), []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._start())

    def start_operator(self):
        kubeconfig = json.loads(self.cluster.kubeconfig.read_text())
        kubeconfig["clusters"][0]["cluster"] = {"server": self._api_url}
        (path := self.cluster.dir / "through-proxy").write_text(json.dumps(kubeconfig))
        arguments = ["--report-url", self._report_url]
        self.operator = self.cluster.start_operator(kubeconfig=path, args=arguments, forked=True)
        return self.operator

    def close(self):
        if self.operator:
            self.operator.kill()
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        # Beside the journal and the operator's log, for whoever looks into a failure.
        (self.cluster.dir / "statuses.json").write_text(json.dumps(self.invariants.statuses))

    def expire_watches(self):
        self._loop.call_soon_threadsafe(lambda: [expiry.set() for expiry in self._expiries])

    def until_writes_have_landed(self):
        """Those of an operator that has been killed."""

        async def take_turn():
            async with self._writing:
                pass

        self._call(take_turn())

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    async def _start(self):
        tls = ssl.create_default_context(cafile=self._sandbox.authority)
        connector = aiohttp.TCPConnector(ssl=tls, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=None))
        self._api_url = await self._serve(self._to_api_server)
        self._report_url = await self._serve(self._to_operator, handler_cancellation=True)

    async def _serve(self, forward, **options):
        async def handle(request):
            try:
                return await forward(request)
            except (aiohttp.ClientError, ConnectionError):
                if request.transport:
                    request.transport.abort()
                return web.Response(status=502)
            except Exception as error:
                self.invariants.violations.append(("a check raised", request.path, repr(error)))
                raise

        runner = web.ServerRunner(web.Server(handle, access_log=None, **options), shutdown_timeout=0.1)
        self._runners.append(runner)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    async def _stop(self):
        for runner in self._runners:
            await runner.cleanup()
        await self._session.close()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()

    def _strikes(self, fault, times=1):
        strikes = self._rng.random() < times * self.fault_rate
        self.injected[fault] += strikes
        return strikes

    def _send(self, server, request, body):
        # Without Accept, a write is answered with the whole object as it was stored.
        wanted = ["Authorization", "Content-Type", *(["Accept"] if request.method == "GET" else [])]
        headers = {name: request.headers[name] for name in wanted if name in request.headers}
        return self._session.request(
            request.method, server + request.raw_path, headers=headers, data=body or None
        )

    async def _to_api_server(self, request):
        ours = any(f"/{each}" in request.path for each in ("pods", "services", "trialgroups", "tuningjobs"))
        writes = ours and request.method != "GET" and "dryRun" not in request.query
        status = self._rng.choice([409, 429, 500] if writes else [429, 500])
        if self._strikes(status):
            refusal = {"kind": "Status", "code": status, "reason": _REFUSALS[status], "message": "injected"}
            return web.json_response(refusal, status=status)
        body = await request.read()
        if writes:
            return await self._write(request, body)
        async with self._send(self._sandbox.server, request, body) as answer:
            return await self._stream(request, answer)

    async def _write(self, request, body):
        # An operator that acts without waiting for its write is caught while that write is held back.
        if self.kill_at_go_on or self._strikes("slow write", times=4):
            await asyncio.sleep(_SLOW_WRITE_SECONDS)
            if request.transport is None:
                raise ConnectionError
        async with self._writing:
            await self._catch_up()
            if request.method == "POST" and request.path.endswith("/pods"):
                self.invariants.creating_pod(json.loads(body), await self._list(request.path))
            if request.method == "POST" and request.path.endswith("/trialgroups") and b"/confirms" in body:
                jobs = await self._list(request.path.replace("trialgroups", "tuningjobs"))
                self.invariants.creating_rerun(json.loads(body), jobs)
            deletes_pod = request.method == "DELETE" and "/pods/" in request.path
            if deletes_pod and json.loads(body).get("gracePeriodSeconds") != 0:
                self.invariants.deleting_pod(request.path.rpartition("/")[2])
            try:
                async with self._send(self._sandbox.server, request, body) as answer:
                    stored = await answer.read()
            except aiohttp.ClientError:
                self._may_have_missed_a_write = True
                raise
            self._may_have_missed_a_write = answer.status >= 500
            if answer.ok:
                if "/trialgroups" in request.path and request.method != "DELETE":
                    self.invariants.group_stored(json.loads(stored))
                if self._kills_at(request.path, body) or self._strikes("dropped reply"):
                    raise ConnectionError
        return web.Response(status=answer.status, body=stored, content_type=answer.content_type)

    def _kills_at(self, path, body):
        if not (self.kill_at_write and self.kill_at_write(path, body)):
            return False
        self.operator.process.kill()
        self.kill_at_write = None
        return True

    async def _catch_up(self):
        if self._may_have_missed_a_write:
            for group in await self._list("/apis/trialyard.dev/v1/trialgroups"):
                self.invariants.group_stored(group)
            self._may_have_missed_a_write = False

    async def _list(self, path):
        headers = {"Authorization": f"Bearer {self._sandbox.token}"}
        url = self._sandbox.server + path
        async with self._session.get(url, headers=headers, raise_for_status=True) as answer:
            return (await answer.json())["items"]

    async def _stream(self, request, answer):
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

    async def _to_operator(self, request):
        body = await request.read()
        if self.link_is_cut:
            raise ConnectionError
        async with self._send(self.operator.report_url, request, body) as answer:
            said = await answer.read()
        if self.link_is_cut:
            raise ConnectionError
        if answer.ok and request.path == "/v1/next":
            self.invariants.next_answered(_pod_of(request), json.loads(body), json.loads(said))
        elif answer.ok:
            goes_on = self.invariants.report_answered(json.loads(body), json.loads(said))
            if goes_on and self.kill_at_go_on:
                self.operator.process.kill()
                self.kill_at_go_on = False
        return web.Response(status=answer.status, body=said, content_type=answer.content_type)


def _pod_of(request):
    claims = request.headers["Authorization"].split(".")[1]
    return json.loads(base64.urlsafe_b64decode(claims + "=="))["kubernetes.io"]["pod"]["name"]
