"""A trial's whole log, from wherever it is: its pod, the job's storage, or its status."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from trialyard.api.base import Json
from trialyard.api.status import TrialGroupStatus
from trialyard.client.cluster import Cluster, advice
from trialyard.client.errors import TrialyardError
from trialyard.client.pod_log import copy_output, first_pod
from trialyard.client.storage import open_storage, template_of
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import TRIAL_GROUP, TUNING_JOB
from trialyard.results.job import Trial
from trialyard.results.summary import reason_of
from trialyard.results.watch import Watched, watching

# How long a pod's last lines may take to arrive after its trial has let go of it.
_DRAIN_SECONDS = 1.0
_RETRY_SECONDS = 0.5


class TrialLog:
    def __init__(
        self,
        cluster: Cluster,
        name: str,
        pod: str | None,
        reader_image: str,
        output: Callable[[bytes], None],
        say: Callable[[str], None],
    ) -> None:
        """`say` hears what the user should know beside the `output`."""
        self._cluster, self._name, self._pod, self._reader_image = cluster, name, pod, reader_image
        self._output, self._say = output, say
        self._printed = False

    async def print(self, *, follow: bool) -> None:
        stored = await self._cluster.find(TRIAL_GROUP, self._name)
        if stored is None:
            if await self._cluster.find(TUNING_JOB, self._name):
                listing = self._cluster.target.command("trials", self._name)
                raise TrialyardError(
                    f"{self._name!r} is a job; name one of its trials, which `{listing}` lists"
                )
            raise self._cluster.no_such(TRIAL_GROUP, self._name)
        if follow:
            stored = await self._follow(stored)
        elif pod := self._pod_of(stored):
            await copy_output(self._cluster, Trial.read(stored), pod, self._write)
        if not self._printed:
            await self._print_kept(await self._cluster.find(TRIAL_GROUP, self._name) or stored)

    def _pod_of(self, stored: Json) -> str | None:
        pods = _status(stored).pods
        if self._pod and pods and self._pod not in (pod.name for pod in pods):
            raise TrialyardError(
                f"{self._name} has no pod {self._pod!r}; it has {', '.join(p.name for p in pods[:8])}"
            )
        return self._pod if self._pod and pods else first_pod(stored)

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
        trial = Trial.read(watched.stored)
        while not await copy_output(self._cluster, trial, pod, self._write, follow=True):
            if self._pod_of(watched.stored) != pod:
                return
            await asyncio.sleep(_RETRY_SECONDS)

    async def _print_kept(self, stored: Json) -> None:
        trial = Trial.read(stored)
        status = trial.status
        if status.log_path and not status.pods:
            await self._print_file(stored, status, status.log_path)
        if status.log_pod and not status.pods:
            try:
                await copy_output(self._cluster, trial, status.log_pod, self._write)
            except ApiError as error:
                self._cannot_read(f"the log of {status.log_pod}", error)
        if self._printed:
            return
        if status.log_tail and not status.pods:
            self._say("Its pod is gone; these are the last lines, kept in its status.")
            self._write(status.log_tail.removesuffix("\n").encode() + b"\n")
        else:
            state = f"{status.phase} ({reason_of(trial)})" if status.reason else status.phase
            self._say(f"{self._name} has no output to show; it is {state}.")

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
            raise TrialyardError(f"cannot read the rest of {what}: {cause}") from error
        self._say(f"Cannot read {what}: {cause}.")

    def _write(self, data: bytes) -> None:
        if data:
            self._printed = True
            self._output(data)


def _status(stored: Json) -> TrialGroupStatus:
    return TrialGroupStatus.model_validate(stored.get("status") or {})
