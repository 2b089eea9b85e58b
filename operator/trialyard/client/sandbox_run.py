"""A run in a sandbox of its own: however it ends, its results stay and its cluster goes."""

import asyncio
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialyard import sandbox
from trialyard.api.base import Json
from trialyard.api.reasons import WaitReason
from trialyard.client.cluster import KINDS, Cluster, in_cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.manifest import refuse_invalid
from trialyard.client.run import Run
from trialyard.client.sandbox_results import SandboxResults
from trialyard.client.target import Target
from trialyard.kube.kinds import CLAIM, TUNING_JOB, Kind
from trialyard.results.watch import watching
from trialyard.sandbox.layout import Layout

_NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SAVE_TIMEOUT_SECONDS = 600
# A wrapper such as `uv run` passes on a Ctrl-C that this process has had already.
_SAME_CTRL_C_SECONDS = 1


def run_in_sandbox(
    run: Run, namespace: str | None, parent: Path, nodes: int | None, cpus: float | None, gpus: int
) -> list[Path]:
    """Returns the folders that hold the results."""
    for document in run.submission.documents:
        refuse_invalid(run.submission.source, document)
        if document.body["kind"] == TUNING_JOB.name:
            # The job must outlast its own end, for its results to be kept.
            document.body["spec"].pop("ttlAfterFinished", None)
    # Found out now, rather than after hours of training.
    nearest = next(folder for folder in (parent.absolute(), *parent.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise TrialyardError(f"cannot keep results in {parent}; choose another folder with --results")

    run.say("Starting a sandbox...")
    name = next(
        d.body["metadata"].get("name", "job") for d in run.submission.documents if d.body["kind"] in KINDS
    )
    directory = Path(tempfile.mkdtemp(prefix=f"trialyard-{name[:20]}-")).resolve()
    results = SandboxResults(run, parent, Layout(directory).volumes)
    signals = _Signals()
    try:
        with _signals(signals.handle):
            try:
                with _signals(signal.default_int_handler):
                    started = sandbox.up(directory, nodes, cpus, gpus, tied=True)
                target = Target(namespace, kubeconfig=str(started.kubeconfig))
                finished = in_cluster(target, lambda cluster: _run(cluster, run, results, signals))
            finally:
                try:
                    # First, so that no trial writes a file while it is copied.
                    sandbox.down(directory)
                finally:
                    results.finish()
                shutil.rmtree(directory, ignore_errors=True)
    except sandbox.SandboxError as error:
        raise TrialyardError(str(error)) from error
    if not finished:
        raise KeyboardInterrupt
    return results.paths


async def _run(cluster: Cluster, run: Run, results: SandboxResults, signals: "_Signals") -> bool:
    async def work() -> None:
        await _create_prerequisites(cluster, run)
        await run.to_the_end(cluster, _give_up_if_stuck)
        await results.await_clean_up(cluster)

    async with results.written_as_trials_end(cluster):
        try:
            finished = not signals.received and await signals.until_one(work())
        finally:
            if run.unfinished:
                with suppress(OSError):  # The terminal may be what ended the run.
                    run.say("\nThe trials save and stop. Ctrl-C again ends them at once.", stderr=True)
                await signals.until_one(_let_trials_save(cluster, run), again=True)
    return finished


class _Signals:
    """Its handler is set by the caller's thread, since in a notebook the work runs in another."""

    def __init__(self) -> None:
        self.received = False
        self._listener: Callable[[int], None] | None = None

    def handle(self, number: int, _frame: object) -> None:
        self.received = True
        if listener := self._listener:
            listener(number)

    async def until_one(self, work: Coroutine[None, None, None], *, again: bool = False) -> bool:
        """Whether the work came to its end."""
        task, loop, since = asyncio.create_task(work), asyncio.get_running_loop(), time.monotonic()

        def cancel(number: int) -> None:
            if not again or (number == signal.SIGINT and time.monotonic() > since + _SAME_CTRL_C_SECONDS):
                loop.call_soon_threadsafe(task.cancel)

        self._listener = cancel
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            self._listener = None
        return not task.cancelled()


async def _let_trials_save(cluster: Cluster, run: Run) -> None:
    async def pause(kind: Kind, metadata: Json) -> None:
        spec = {"suspend": True} if kind == TUNING_JOB else {"stop": True}
        stored = await cluster.api.patch(kind, metadata["namespace"], metadata["name"], {"spec": spec})
        async with watching(cluster.api, kind, stored) as watched:
            at_rest = ("Suspended", "Succeeded", "Stopped", "Failed")
            await watched.until(lambda: watched.stored.get("status", {}).get("phase") in at_rest)

    with suppress(TimeoutError):
        async with asyncio.timeout(_SAVE_TIMEOUT_SECONDS):
            await asyncio.gather(*(pause(each.kind, each.stored["metadata"]) for each in run.unfinished))


@contextmanager
def _signals(handler: "signal._HANDLER") -> Iterator[None]:
    """Leaves a signal alone that is ignored, as under nohup."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _ENDING if is_main and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


async def _create_prerequisites(cluster: Cluster, run: Run) -> None:
    """The namespaces and claims that a manifest takes for granted on the user's own cluster."""
    bodies = [document.body for document in run.submission.documents]
    given = {(body["kind"], body["metadata"].get("name")) for body in bodies}
    for body in (body for body in bodies if body["kind"] in KINDS):
        namespace = body["metadata"].get("namespace") or cluster.namespace
        await cluster.api.apply(_NAMESPACE, None, _manifest(_NAMESPACE, namespace))
        storage = body["spec"].get("trialTemplate", body["spec"]).get("storage")
        if storage and "claimName" in storage and (CLAIM.name, storage["claimName"]) not in given:
            spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
            await cluster.api.apply(CLAIM, namespace, _manifest(CLAIM, storage["claimName"]) | {"spec": spec})


def _manifest(kind: Kind, name: str) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}


def _give_up_if_stuck(stored: Json) -> None:
    """On a cluster it would wait for new nodes, or for someone to resume it. Here it would wait for ever."""
    if stored["spec"].get("suspend"):
        raise TrialyardError("the job has `suspend: true`, and nothing would resume it in this sandbox")
    waiting = stored.get("status", {}).get("waiting") or {}
    if waiting.get("reason") == WaitReason.NEVER_FITS:
        raise TrialyardError(
            f"the sandbox is too small; size it with --nodes, --cpus and --gpus. {waiting['message']}"
        )
