"""`trialyard run --sandbox`: however the run ends, its results stay and its cluster goes."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialyard import sandbox
from trialyard.api.base import Json
from trialyard.api.reasons import WaitReason
from trialyard.cli.cluster import KINDS, Cluster, in_cluster
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.cli.options import Target
from trialyard.cli.runner import Run
from trialyard.cli.validation.file import refuse_invalid
from trialyard.kube.kinds import CLAIM, TUNING_JOB, Kind
from trialyard.results.cluster import read_trials
from trialyard.results.folder import new_folder, write_group, write_job
from trialyard.results.job import Job

_NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_in_sandbox(
    run: Run, namespace: str | None, results: Path, nodes: int | None, cpus: float | None, gpus: int
) -> None:
    for document in run.documents:
        refuse_invalid(run.file, document)
        if document.body["kind"] == TUNING_JOB.name:
            # The job must outlast its own end, for its results to be kept.
            document.body["spec"].pop("ttlAfterFinished", None)
    # Found out now, rather than after hours of training.
    nearest = next(folder for folder in (results.absolute(), *results.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise Failure(f"cannot keep results in {results}; choose another folder with --results")

    async def work(cluster: Cluster) -> None:
        await _create_prerequisites(cluster, run)
        await run.to_the_end(cluster, _give_up_if_stuck)

    with _temporary_sandbox(run, nodes, cpus, gpus) as started:
        target = Target(namespace, kubeconfig=str(started.kubeconfig))
        try:
            in_cluster(target, work)
        finally:
            with _signals(signal.SIG_IGN):
                in_cluster(target, lambda cluster: _keep(cluster, started, run, results))


@contextmanager
def _temporary_sandbox(
    run: Run, nodes: int | None, cpus: float | None, gpus: int
) -> Iterator[sandbox.Sandbox]:
    show("Starting a sandbox...", stderr=run.as_json)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="trialyard-", ignore_cleanup_errors=True) as folder,
            _signals(signal.default_int_handler),
        ):
            try:
                yield sandbox.up(folder, nodes, cpus, gpus, tied=True)
            finally:
                with _signals(signal.SIG_IGN):
                    sandbox.down(folder)
    except sandbox.SandboxError as error:
        raise Failure(str(error)) from error


@contextmanager
def _signals(handler: "signal._HANDLER") -> Iterator[None]:
    """Leaves a signal alone that is ignored, as under nohup."""
    numbers = [n for n in _ENDING if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


async def _create_prerequisites(cluster: Cluster, run: Run) -> None:
    """The namespaces and claims that a manifest takes for granted on the user's own cluster."""
    bodies = [document.body for document in run.documents]
    given = {(body["kind"], body["metadata"].get("name")) for body in bodies}
    for body in (body for body in bodies if body["kind"] in KINDS):
        namespace = body["metadata"].get("namespace") or cluster.namespace
        await cluster.api.apply(_NAMESPACE, None, _manifest(_NAMESPACE, namespace))
        storage = body["spec"].get("trialTemplate", body["spec"]).get("storage")
        if storage and (CLAIM.name, storage["claimName"]) not in given:
            spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
            await cluster.api.apply(CLAIM, namespace, _manifest(CLAIM, storage["claimName"]) | {"spec": spec})


def _manifest(kind: Kind, name: str) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}


def _give_up_if_stuck(stored: Json) -> None:
    """On a cluster it would wait for new nodes, or for someone to resume it. Here it would wait for ever."""
    if stored["spec"].get("suspend"):
        raise Failure("the job has `suspend: true`, and nothing would resume it in this sandbox")
    waiting = stored.get("status", {}).get("waiting") or {}
    if waiting.get("reason") == WaitReason.NEVER_FITS:
        raise Failure(
            f"the sandbox is too small; size it with --nodes, --cpus and --gpus. {waiting['message']}"
        )


async def _keep(cluster: Cluster, started: sandbox.Sandbox, run: Run, results: Path) -> None:
    said = []
    for applied in run.started:
        metadata = applied.stored["metadata"]
        there = Cluster(cluster.api, metadata["namespace"], cluster.target)
        stored = await there.get(applied.kind, metadata["name"])
        if applied.kind == TUNING_JOB:
            job = Job.read(stored)
            if not (trials := await read_trials(there.api, job)):
                continue
            folder = new_folder(results, job.name)
            write_job(started.volume_dir, folder, job, trials)
        else:
            folder = new_folder(results, metadata["name"])
            write_group(started.volume_dir, folder, stored)
        kept = sorted(path.name + "/" * path.is_dir() for path in folder.iterdir())
        said += ["", f"The sandbox ends here. Kept in {folder}/:", f"  {'  '.join(kept)}"]
        if (folder / "checkpoint").is_dir():
            said.append(f"The best checkpoint is now {folder / 'checkpoint'}")
    # The terminal may be what ended the run.
    with suppress(OSError):
        for line in said:
            show(line, stderr=run.as_json)
