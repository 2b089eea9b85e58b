"""Brings the cluster up, keeps the control plane running, and hosts the kubelet and the provisioner."""

import asyncio
import contextlib
import json
import logging
import math
import os
import resource
import signal
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp

from trialyard.api.base import Json
from trialyard.kube.client import ApiError, connect
from trialyard.kube.kinds import CRD, NODE
from trialyard.sandbox import components, objects
from trialyard.sandbox.children import Child, Children
from trialyard.sandbox.credentials import write_credentials
from trialyard.sandbox.errors import SandboxError
from trialyard.sandbox.kubelet.agent import Kubelet
from trialyard.sandbox.kubelet.host import Host
from trialyard.sandbox.layout import DETACH, ID_VARIABLE, READY, Layout, Settings
from trialyard.sandbox.ports import LOOPBACK, Ports
from trialyard.sandbox.retries import RetryingApi
from trialyard.sandbox.storage import Provisioner

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 180
_GIB = 2**30


def supervise(layout: Layout) -> None:
    """Returns when the sandbox is to end. The caller then kills what is left."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Each running container costs three descriptors.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    # The loop is not wound down: thousands of pod tasks have nothing to save.
    asyncio.new_event_loop().run_until_complete(_run(layout))


async def _run(layout: Layout) -> None:
    loop = asyncio.get_running_loop()
    ending = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, ending.set)

    def hear_from_caller() -> None:
        loop.remove_reader(sys.stdin)
        if os.read(sys.stdin.fileno(), len(DETACH)) != DETACH:
            ending.set()

    loop.add_reader(sys.stdin, hear_from_caller)
    supervisor = asyncio.create_task(Supervisor(layout).run())
    supervisor.add_done_callback(lambda _: ending.set())
    await ending.wait()
    if supervisor.done():
        supervisor.result()


def _answer(message: bytes) -> None:
    """Says, once, how the start went."""
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), message)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


async def _until(what: str, reached: Callable[[], Awaitable[object]]) -> None:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while not await reached():
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise SandboxError(f"Gave up waiting for {what} after {_PATIENCE_SECONDS} s.") from None


class Supervisor:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._settings = Settings.load(layout)
        self._children = Children()
        self._ports = Ports()
        self._tasks = asyncio.TaskGroup()
        self._ready = False
        api_port = self._ports.reserve()
        self._arguments = components.arguments(api_port, self._settings.scheduler_qps)
        self._server = f"https://{LOOPBACK}:{api_port}"
        write_credentials(layout, self._server)

    async def run(self) -> None:
        try:
            async with contextlib.AsyncExitStack() as stack, self._tasks:
                self._keep_running(components.ETCD)
                # An API server that finds no etcd backs off for a second or more.
                await _until("etcd", self._etcd_listens)
                self._keep_running(components.API_SERVER)
                await asyncio.sleep(0)  # so that it starts before the slow imports that follow
                self._client = RetryingApi(await stack.enter_async_context(connect(self._layout.kubeconfig)))
                await self._bring_up()
                self._ready = True
                _answer(READY)
                while self._layout.settings.exists():
                    await asyncio.sleep(2)
                raise SandboxError("The sandbox's folder was removed.")
        except* (SandboxError, ApiError) as failures:
            _answer(str(failures.exceptions[0]).encode(errors="replace"))

    async def _bring_up(self) -> None:
        from trialyard.generate.crds import crds

        definitions = crds()
        await _until("the API server", self._api_is_ready)
        self._keep_running(components.SCHEDULER)
        await asyncio.gather(*map(self._install, definitions))
        # Only now: the garbage collector looks for new kinds just twice a minute.
        self._keep_running(components.CONTROLLER_MANAGER)
        metrics = self._start_operator() if self._settings.operator else None

        await self._client.request("POST", "/apis/storage.k8s.io/v1/storageclasses", objects.STORAGE_CLASS)
        self._tasks.create_task(Provisioner(self._client, self._layout, self._tasks).run())
        await self._start_nodes()
        if self._settings.config:
            await self._publish_config(Path(self._settings.config))
        account = objects.SERVICE_ACCOUNT.path("default", "default")
        await _until("the controller manager", lambda: self._client.attempt("GET", account))
        if metrics:
            await _until("the operator", lambda: _answers(f"{metrics}/readyz"))
        addresses = {"metrics": metrics and f"{metrics}/metrics", "server": self._server}
        self._layout.addresses.write_text(json.dumps(addresses) + "\n")

    async def _publish_config(self, file: Path) -> None:
        """Keeps a copy in a ConfigMap, as the chart does, so that `trialyard plan` finds it."""
        from trialyard.api.config import CONFIG_KEY, CONFIG_LABEL

        async def follow(published: str) -> None:
            while True:
                await asyncio.sleep(1)
                with contextlib.suppress(OSError, UnicodeError):
                    if (text := file.read_text()) != published:
                        await self._client.attempt(
                            "PATCH", f"{folder}/trialyard", {"data": {CONFIG_KEY: text}}
                        )
                        published = text

        folder, first = "/api/v1/namespaces/kube-system/configmaps", file.read_text()
        metadata = {"name": "trialyard", "labels": dict([CONFIG_LABEL])}
        await self._client.request("POST", folder, {"metadata": metadata, "data": {CONFIG_KEY: first}})
        self._tasks.create_task(follow(first))

    async def _api_is_ready(self) -> bool:
        with contextlib.suppress(ApiError):
            async with self._client.api.stream("/readyz"):
                return True
        return False

    async def _etcd_listens(self) -> bool:
        return (self._layout.state / components.ETCD_SOCKET).exists()

    async def _install(self, definition: Json) -> None:
        async def established() -> bool:
            stored = await self._client.request("GET", CRD.path(None, name))
            conditions = stored.get("status", {}).get("conditions") or []
            return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)

        name = definition["metadata"]["name"]
        await self._client.request("POST", CRD.path(None), definition)
        await _until(name, established)

    async def _start_nodes(self) -> None:
        settings = self._settings
        kubelet = Kubelet(Host(self._client, self._children, self._layout, settings.id), self._tasks)
        await kubelet.start()
        gpus, labels = objects.time_sliced_gpus(settings.gpus, settings.gpu_replicas)
        # The nodes share this computer's memory; each offers enough that its CPUs run out first.
        installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        capacity = {
            "cpu": settings.cpus,
            "memory": f"{math.ceil(max(installed / _GIB, 4 * settings.cpus))}Gi",
        }
        names = [f"node-{number}" for number in range(1, settings.nodes + 1)]
        nodes = (objects.node(name, capacity | gpus, labels, simulated=settings.simulated) for name in names)
        await asyncio.gather(*(self._client.request("POST", NODE.path(None), node) for node in nodes))

        async def joined() -> bool:
            return all(map(kubelet.has_joined, names))

        await _until("the nodes", joined)

    def _start_operator(self) -> str:
        async def report_exit(operator: Child) -> None:
            self._note_exit("operator", await operator.wait())

        metrics_port = self._ports.reserve()
        argv = [
            sys.executable,
            "-P",
            "-m",
            "trialyard",
            "operator",
            f"--kubeconfig={self._layout.kubeconfig}",
        ]
        argv += [f"--metrics-port={metrics_port}", f"--report-port={self._ports.reserve()}"]
        if self._settings.config:
            argv.append(f"--config={self._settings.config}")
        # It is killed with the rest, and cannot remove its temporary files itself.
        env = {**os.environ, "TMPDIR": str(self._layout.state)}
        self._tasks.create_task(report_exit(self._start("operator", argv, Path.cwd(), env)))
        return f"http://{LOOPBACK}:{metrics_port}"

    def _keep_running(self, component: str) -> None:
        async def restart_for_ever() -> None:
            while True:
                child = self._start(component, argv, self._layout.state, env)
                self._note_exit(component, await child.wait())
                if component == components.ETCD:  # it will not listen where a killed one left its socket
                    (self._layout.state / components.ETCD_SOCKET).unlink(missing_ok=True)
                if not self._layout.hold(component).exists():
                    await asyncio.sleep(1)
                while self._layout.hold(component).exists():
                    await asyncio.sleep(0.05)

        argv = [str(Path(self._settings.binaries) / component), *self._arguments[component]]
        # None of the user's variables: etcd would take ETCD_* as flags.
        # Go collects garbage less often: the control plane shares its cores with the trials.
        env = {ID_VARIABLE: self._settings.id, "GOGC": "300", "ETCD_UNSUPPORTED_ARCH": "arm64"}
        self._tasks.create_task(restart_for_ever())

    def _start(self, component: str, argv: list[str], cwd: Path, env: dict[str, str]) -> Child:
        try:
            with self._layout.open_log(component) as log:
                child = self._children.start(argv, cwd=cwd, env=env, stdout=log.fileno(), stderr=log.fileno())
        except OSError as error:
            raise SandboxError(f"Cannot start {component}: {error}") from error
        self._layout.pid(component).write_text(str(child.pid))
        return child

    def _note_exit(self, component: str, code: int) -> None:
        self._layout.pid(component).unlink(missing_ok=True)
        if not self._ready:
            raise SandboxError(f"{component} exited with code {code}:\n{self._layout.log_tail(component)}")
        logger.warning("%s exited with code %d", component, code)


async def _answers(url: str) -> bool:
    with contextlib.suppress(aiohttp.ClientError):
        async with aiohttp.request("GET", url) as response:
            return response.ok
    return False
