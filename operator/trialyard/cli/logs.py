"""`trialyard logs`."""

import asyncio
import os
import sys
from contextlib import suppress

import click

from trialyard.api.base import Json
from trialyard.api.status import TrialGroupStatus
from trialyard.api.times import epoch, stamp
from trialyard.cli import reader
from trialyard.cli.analysis.job import Trial
from trialyard.cli.cluster import Cluster, advice, in_cluster
from trialyard.cli.console import show
from trialyard.cli.errors import Failure
from trialyard.cli.jobs import Followed, following
from trialyard.cli.log_filters import OwnOutput, TerminalText
from trialyard.cli.options import Target, cluster_options, complete_names
from trialyard.cli.overview import reason_of
from trialyard.cli.text import one_line
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.kube.logs import stream_log

# How far a node's clock may lag the operator's.
_CLOCK_SLACK_SECONDS = 60
# How long a pod's last lines may take to arrive after its trial has let go of it.
_DRAIN_SECONDS = 1.0
_RETRY_SECONDS = 1.0


@click.command("logs")
@click.argument("name", metavar="TRIAL", shell_complete=complete_names("TrialGroup"))
@click.option(
    "-f", "--follow", is_flag=True, help="Go on printing, through every attempt, until the trial ends."
)
@click.option("--pod", metavar="NAME", help="Another pod of a running group; by default rank 0's.")
@click.option(
    "--reader-image",
    default=reader.DEFAULT_IMAGE,
    envvar="TRIALYARD_READER_IMAGE",
    show_default=True,
    metavar="IMAGE",
    help="The image of the pod that reads a finished trial's log from the shared volume.",
)
@cluster_options
def command(name: str, follow: bool, pod: str | None, reader_image: str, target: Target) -> None:
    """Print a trial's own output, also from a pod that it shares with other trials.

    For a finished trial, it is the whole log where the SDK kept it on the shared volume, else the last lines.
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
        async with following(self._cluster, TRIAL_GROUP, stored) as followed:
            read_to_end: tuple[int, str | None] | None = None
            while not (status := _status(followed.stored)).phase.ended:
                held = self._held(followed)
                if held[1] and held != read_to_end:
                    if await self._follow_attempt(followed, held[1], status):
                        read_to_end = held
                    else:
                        await followed.change(_RETRY_SECONDS)
                else:
                    await followed.change()
            return followed.stored

    def _held(self, followed: Followed) -> tuple[int, str | None]:
        return _status(followed.stored).attempt, self._pod_of(followed.stored)

    async def _follow_attempt(self, followed: Followed, pod: str, status: TrialGroupStatus) -> bool:
        """A warm pod's log goes on after the trial, so the trial's status says when to stop."""
        held = self._held(followed)
        reading = asyncio.create_task(self._print_pod(pod, status, follow=True))
        reading.add_done_callback(followed.wake)
        try:
            await followed.until(lambda: reading.done() or self._held(followed) != held)
            with suppress(TimeoutError):
                return await asyncio.wait_for(reading, _DRAIN_SECONDS)
            return True
        finally:
            reading.cancel()

    async def _print_pod(self, pod: str, status: TrialGroupStatus, *, follow: bool) -> bool:
        """False where the pod has not started, or is gone."""
        placed = epoch(status.attempts[-1].placed_at) if status.attempts and not status.pods_created else None
        own = OwnOutput(self._name, placed)
        since = stamp(placed - _CLOCK_SLACK_SECONDS) if placed else None
        cluster = self._cluster
        try:
            async for chunk in stream_log(
                cluster.api, cluster.namespace, pod, follow=follow, since=since, timestamps=True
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
            try:
                await reader.read_file(
                    self._cluster, stored, status.log_path, self._reader_image, self._write
                )
                return
            except (reader.Unreadable, ApiError) as error:
                cause = advice(error) if isinstance(error, ApiError) else str(error)
                if self._printed:
                    raise Failure(f"cannot read the rest of {status.log_path}: {cause}") from error
                show(one_line(f"Cannot read {status.log_path}: {cause}."), stderr=True)
        if status.log_tail and not status.pods:
            show("Its pod is gone; these are the last lines, kept in its status.", stderr=True)
            self._write(status.log_tail.removesuffix("\n").encode() + b"\n")
        else:
            state = f"{status.phase} ({reason_of(trial)})" if status.reason else status.phase
            show(one_line(f"{self._name} has no output to show; it is {state}."), stderr=True)

    def _write(self, data: bytes) -> None:
        if data:
            self._printed = True
            click.echo(self._terminal.feed(data) if self._terminal else data, nl=False)


def _status(stored: Json) -> TrialGroupStatus:
    return TrialGroupStatus.model_validate(stored.get("status") or {})
