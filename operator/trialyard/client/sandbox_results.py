"""Fills the results folders of `run --sandbox`: as trials end, and once more when the sandbox is down."""

import asyncio
import shutil
import tarfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from trialyard.api.base import Json
from trialyard.api.reasons import TrialReason
from trialyard.client.cluster import Cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.extract import extract
from trialyard.client.run import Run
from trialyard.client.sandbox_folder import ResultsFolder, holds_files
from trialyard.client.storage import open_storage, template_of
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import TUNING_JOB, Kind
from trialyard.manifests.layout import CODE_FOLDER
from trialyard.results.cluster import read_trials
from trialyard.results.job import Job, ReadError, Trial
from trialyard.results.watch import watching

_POLL_SECONDS = 0.25
# Also how often the rest is written while no trial ends.
_REPORT_SECONDS = 60
# Writing rests this many times as long as it took, so that it leaves the CPU to the trials.
_REST_FACTOR = 10
_CLEAN_UP_SECONDS = 300


@dataclass
class _Results:
    kind: Kind
    stored: Json
    folder: ResultsFolder
    trials: list[Trial] = field(default_factory=list)
    written: object = None
    report_at: float = field(default_factory=lambda: time.monotonic() + _REPORT_SECONDS)

    async def read(self, api: Api, *, always: bool) -> bool:
        """Whether there is something new to write."""
        metadata = self.stored["metadata"]
        stored = await api.get(self.kind, metadata["namespace"], metadata["name"])
        status = stored.get("status", {})
        state = status.get("phase"), status.get("done"), status.get("best", {}).get("trial")
        if state == self.written and not always and time.monotonic() < self.report_at:
            return False
        self.trials = await read_trials(api, Job.read(stored)) if self.kind == TUNING_JOB else []
        # A job may count a trial a moment before that trial's own status is stored.
        caught_up = sum(trial.status.phase.ended for trial in self.trials) >= status.get("done", 0)
        self.stored, self.written = stored, state if caught_up else None
        self.folder.update(stored)
        return True

    async def until_swept(self, api: Api) -> None:
        async with watching(api, self.kind, self.stored) as watched:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLEAN_UP_SECONDS):
                    await watched.until(lambda: _is_swept(watched.stored.get("status", {})))

    async def fetch(self, cluster: Cluster) -> None:
        """Brings from a bucket what a volume would hold by itself."""
        if not self.folder.layout.url or _store_unusable(self.stored.get("status", {})):
            return
        there = replace(cluster, namespace=self.stored["metadata"]["namespace"])
        async with open_storage(there, template_of(self.stored), "download") as storage:
            for url, folder in self.folder.to_fetch().items():
                folder.parent.mkdir(parents=True, exist_ok=True)
                try:
                    async with aclosing(storage.read_folder(url)) as chunks:
                        await extract(chunks, folder)
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise

    def writes(self, *, last: bool) -> Iterator[Callable[[], object]]:
        """The small files first: they are what a full disk should still take."""
        due = last or time.monotonic() >= self.report_at
        if self.kind != TUNING_JOB:
            yield lambda: self.folder.write_status(self.stored.get("status", {}))
        elif self.trials:
            yield lambda: self.folder.write_job(Job.read(self.stored), self.trials, time.time())
        yield self.folder.copy_checkpoint
        if due and self.trials:
            yield lambda: self.folder.write_report(Job.read(self.stored), self.trials, time.time())
        if due:
            self.report_at = time.monotonic() + _REPORT_SECONDS


def _store_unusable(status: Json) -> bool:
    said = " ".join(each.get("message", "") for each in status.get("conditions", ()))
    return status.get("phase") == "Failed" and not status.get("best") and TrialReason.STORE_UNUSABLE in said


def _is_swept(status: Json) -> bool:
    return status.get("swept") or _store_unusable(status)


class SandboxResults:
    def __init__(self, run: Run, parent: Path, volumes: Path) -> None:
        self._run, self._parent, self._volumes = run, parent, volumes
        self._all: list[_Results] = []
        self._problems: list[str] = []

    @asynccontextmanager
    async def written_as_trials_end(self, cluster: Cluster) -> AsyncIterator[None]:
        api, ended = cluster.api, asyncio.Event()
        writing = asyncio.create_task(self._write_until(ended, api))
        try:
            yield
        finally:
            ended.set()
            await writing
            for results in self._started():
                with self._noting_problems():
                    await results.read(api, always=True)
                    await results.fetch(cluster)

    async def await_clean_up(self, cluster: Cluster) -> None:
        """A bucket outlives the sandbox, and so would what `keep` does not name."""
        for results in self._started():
            if results.folder.layout.url and results.kind == TUNING_JOB:
                await results.until_swept(cluster.api)

    def finish(self) -> None:
        """Raises unless everything on the volumes is safe, so that they may be removed."""
        done = set(self._volumes.glob(f"*/*/{CODE_FOLDER}"))
        for results in self._started():
            for write in results.writes(last=True):
                with self._noting_problems():
                    write()
            with self._noting_problems():
                done |= results.folder.copy_trial_files()
        folders = [results.folder for results in self._all]
        if folders and not self._problems:
            with self._noting_problems():
                folders[0].copy_other_files(done)
        if self._problems:
            raise TrialyardError(self._where_things_are(folders))
        for folder in folders:
            folder.mark_finished()
        with suppress(OSError):  # The terminal may be what ended the run.
            for path in self.paths:
                kept = sorted(each.name + "/" * each.is_dir() for each in path.iterdir())
                self._run.say(f"\nThe sandbox ends here. Kept in {path}/:\n  {'  '.join(kept)}")
                if "checkpoint/" in kept:
                    self._run.say(f"The best checkpoint is now {path / 'checkpoint'}")

    @property
    def paths(self) -> list[Path]:
        return [results.folder.path for results in self._all if results.folder.path]

    def _started(self) -> list[_Results]:
        for each in self._run.started[len(self._all) :]:
            folder = ResultsFolder(self._parent, each.stored, self._volumes)
            self._all.append(_Results(each.kind, each.stored, folder))
        return self._all

    async def _write_until(self, ended: asyncio.Event, api: Api) -> None:
        while not ended.is_set():
            spent = time.process_time()
            for results in self._started():
                # What fails now is tried again at the end, and said then.
                with suppress(OSError, ApiError, ReadError):
                    if await results.read(api, always=False):
                        for write in results.writes(last=False):
                            await asyncio.to_thread(write)
            with suppress(TimeoutError):
                rest = min(_REST_FACTOR * (time.process_time() - spent), _REPORT_SECONDS)
                await asyncio.wait_for(ended.wait(), max(_POLL_SECONDS, rest))

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ApiError, ReadError, TrialyardError, tarfile.TarError) as error:
            self._problems.append(str(getattr(error, "strerror", None) or error))

    def _where_things_are(self, folders: list[ResultsFolder]) -> str:
        said = [f"not all results could be saved in {self._parent} ({self._problems[0]})"]
        said += [
            f"the best checkpoint is still at {folder.checkpoint}"
            for folder in folders
            if folder.checkpoint and folder.checkpoint.is_dir()
        ]
        if holds_files(self._volumes):
            said.append(f"all that the trials wrote stays under {self._volumes}")
        return "; ".join(said)
