"""`trialyard logs`."""

import asyncio
import os
import sys
from contextlib import aclosing

import click

from trialyard.api.base import Json
from trialyard.api.status import TrialGroupStatus
from trialyard.api.times import epoch
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.cli.log_filters import OwnOutput, TerminalText
from trialyard.cli.options import Target, cluster_options, complete_names
from trialyard.client.claim_storage import IMAGE_VARIABLE
from trialyard.client.cluster import Cluster, advice, in_cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.storage import open_storage, template_of
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.kube.logs import stream_log
from trialyard.manifests.definition import Access
from trialyard.results.job import Trial
from trialyard.results.summary import reason_of
from trialyard.results.text import one_line
from trialyard.results.watch import Watched, watching

# How long a pod's last lines may take to arrive after its trial has let go of it.
_DRAIN_SECONDS = 1.0
_RETRY_SECONDS = 0.5

reader_image_option = click.option(
    "--reader-image",
    default=Access().helper_image,
    envvar=IMAGE_VARIABLE,
    show_default=True,
    metavar="IMAGE",
    help="The image of the pod that reads from the shared volume.",
)


@click.command("logs")
@click.argument("name", metavar="TRIAL", shell_complete=complete_names("TrialGroup"))
@click.option(
    "-f", "--follow", is_flag=True, help="Go on printing, through every attempt, until the trial ends."
)
@click.option("--pod", metavar="NAME", help="Another pod of a running group; by default its first.")
@reader_image_option
@cluster_options
def command(name: str, follow: bool, pod: str | None, reader_image: str, target: Target) -> None:
    """Print a trial's own output, also from a pod that it shares with other trials.

    For a finished trial, it is the whole log where the SDK kept it on the shared volume, or where its pod has
    stayed: for the ten best trials and the ten latest failures. Of the others it is the last lines.
    """
    in_cluster(target, lambda cluster: _Logs(cluster, name, pod, reader_image).print(follow=follow))


class _Logs:
    def __init__(self, cluster: Cluster, name: str, pod: str | None, reader_image: str) -> None:
        self._cluster = cluster
        self._name = name
        self._pod = pod
        self._reader_image = reader_image
        self._terminal = TerminalText(colour=not os.environ.get("NO_COLOR")) if sys.stdout.isatty() else None
        self._printed = False

    async def print(self, *, follow: bool) -> None:
        stored = await self._cluster.find(TRIAL_GROUP, self._name)
        if stored is None:
            if await self._cluster.find(TUNING_JOB, self._name):
                listing = self._cluster.target.command("trials", self._name)
                raise Failure(f"{self._name!r} is a job; name one of its trials, which `{listing}` lists")
            raise self._cluster.no_such(TRIAL_GROUP, self._name)
        if follow:
            stored = await self._follow(stored)
        elif pod := self._pod_of(stored):
            await self._print_pod(pod, _status(stored), follow=False)
        if not self._printed:
            await self._print_kept(await self._cluster.find(TRIAL_GROUP, self._name) or stored)

    def _pod_of(self, stored: Json) -> str | None:
        pods, bundles = _status(stored).pods, stored["spec"]["bundles"]
        if self._pod and pods and self._pod not in (pod.name for pod in pods):
            raise Failure(
                f"{self._name} has no pod {self._pod!r}; it has {', '.join(p.name for p in pods[:8])}"
            )
        first = min(
            pods, key=lambda p: (bool(bundles[p.bundle].get("service")), p.bundle, p.index), default=None
        )
        return (self._pod or first.name) if first else None

    async def _follow(self, stored: Json) -> Json:
        """A trial may come back to a warm pod, so each pod that it has held is read, once, until it ends."""
        readings: dict[str, asyncio.Task[None]] = {}
        async with watching(self._cluster.api, TRIAL_GROUP, stored) as watched:
            try:
                while not _status(watched.stored).phase.ended:
                    if (pod := self._pod_of(watched.stored)) and pod not in readings:
                        readings[pod] = asyncio.create_task(self._follow_pod(pod, watched))
                        readings[pod].add_done_callback(watched.wake)
                    await watched.change()
                if readings:
                    await asyncio.wait(readings.values(), timeout=_DRAIN_SECONDS)
            finally:
                for reading in readings.values():
                    reading.cancel()
                await asyncio.gather(*readings.values(), return_exceptions=True)
            return watched.stored

    async def _follow_pod(self, pod: str, watched: Watched) -> None:
        status = _status(watched.stored)
        while not await self._print_pod(pod, status, follow=True) and self._pod_of(watched.stored) == pod:
            await asyncio.sleep(_RETRY_SECONDS)

    async def _print_pod(self, pod: str, status: TrialGroupStatus, *, follow: bool) -> bool:
        """False where the pod has not started, or is gone."""
        inherited = status.attempts and not status.pods_created
        own = OwnOutput(self._name, epoch(status.attempts[-1].placed_at) if inherited else None)
        cluster = self._cluster
        try:
            async for chunk in stream_log(
                cluster.api, cluster.namespace, pod, follow=follow, timestamps=True, allow_silence=True
            ):
                self._write(own.feed(chunk))
        except ApiError as error:
            if error.status not in (400, 404):
                raise
            return False
        finally:
            self._write(own.finish())
        return True

    async def _print_kept(self, stored: Json) -> None:
        trial = Trial.read(stored)
        status = trial.status
        if status.log_path and not status.pods:
            await self._print_file(stored, status, status.log_path)
        if status.log_pod and not status.pods:
            try:
                await self._print_pod(status.log_pod, status, follow=False)
            except ApiError as error:
                self._cannot_read(f"the log of {status.log_pod}", error)
        if self._printed:
            return
        if status.log_tail and not status.pods:
            show("Its pod is gone; these are the last lines, kept in its status.", stderr=True)
            self._write(status.log_tail.removesuffix("\n").encode() + b"\n")
        else:
            state = f"{status.phase} ({reason_of(trial)})" if status.reason else status.phase
            show(one_line(f"{self._name} has no output to show; it is {state}."), stderr=True)

    async def _print_file(self, stored: Json, status: TrialGroupStatus, path: str) -> None:
        template, node = template_of(stored), next(iter(status.nodes), None)
        try:
            async with (
                open_storage(self._cluster, template, "log", node=node, image=self._reader_image) as storage,
                aclosing(storage.read_file(path)) as chunks,
            ):
                async for chunk in chunks:
                    self._write(chunk)
        except (TrialyardError, ApiError) as error:
            self._cannot_read(path, error)

    def _cannot_read(self, what: str, error: Exception) -> None:
        cause = advice(error) if isinstance(error, ApiError) else str(error)
        if self._printed:
            raise Failure(f"cannot read the rest of {what}: {cause}") from error
        show(one_line(f"Cannot read {what}: {cause}."), stderr=True)

    def _write(self, data: bytes) -> None:
        if data:
            self._printed = True
            click.echo(self._terminal.feed(data) if self._terminal else data, nl=False)


def _status(stored: Json) -> TrialGroupStatus:
    return TrialGroupStatus.model_validate(stored.get("status") or {})
