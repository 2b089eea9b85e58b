"""A job, as a script or a notebook holds it."""

import asyncio
import os
import shutil
import tempfile
import time
import warnings
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from trialyard.api.base import Json
from trialyard.api.status import Best, JobPhase, Step, TrialPhase, TuningJobStatus
from trialyard.client import actions, frames
from trialyard.client.cluster import Cluster, in_cluster
from trialyard.client.errors import TrialyardError
from trialyard.client.pull import pull
from trialyard.client.rerun import prepare_rerun
from trialyard.client.run import headline, until_ended
from trialyard.client.space import plain
from trialyard.client.target import Target
from trialyard.kube.kinds import TUNING_JOB
from trialyard.results import job as read
from trialyard.results import summary
from trialyard.results.cluster import read_trials
from trialyard.results.saved import Snapshot, local_checkpoint
from trialyard.results.text import one_line
from trialyard.results.trial_table import TrialTable

if TYPE_CHECKING:
    import optuna
    import pandas

T = TypeVar("T")


@dataclass(frozen=True)
class Trial:
    """A row of `trialyard trials`."""

    name: str
    number: int
    phase: TrialPhase
    reason: str | None
    message: str | None
    step: Step | None
    value: float | None
    params: dict[str, Any]
    metrics: dict[str, float]
    seconds: float
    checkpoint: str | None
    #: Under `confirm`, the trial whose point it runs again.
    confirms: str | None
    #: The constraints that it breaks, in words.
    breaks: str | None


class Job:
    """Of a job in a cluster, each property is read when it is asked for. Once the job has ended, what was
    read of it outlasts its deletion."""

    def __init__(self, where: Target | Path, known: Snapshot) -> None:
        self._where, self._job = where, known.job
        self._whole = known if isinstance(where, Path) else None
        self.name: str = known.job.name
        self.namespace: str = known.job.namespace
        #: The results folder, of a job that was loaded from one.
        self.path: Path | None = where if isinstance(where, Path) else None

    @classmethod
    def in_cluster(cls, target: Target, stored: Json) -> Self:
        try:
            job = read.Job.read(stored)
        except read.ReadError as error:
            raise TrialyardError(str(error)) from error
        return cls(target._replace(namespace=job.namespace), Snapshot(job, [], time.time()))

    @property
    def status(self) -> TuningJobStatus:
        return self._read().status

    @property
    def phase(self) -> JobPhase:
        job = self._read()
        # It has been reopened, and its status does not say so yet.
        return JobPhase.PENDING if job.status.phase.ended and not job.ended else job.status.phase

    @property
    def best(self) -> Best:
        """The best trial so far, with a folder's own copy of its checkpoint. Raises while there is none."""
        job = self._read()
        if job.status.best is None:
            causes = "".join(f". {text}" for _, text in summary.remarks(job, (), time.time()))
            raise TrialyardError(f"no trial of {self.name} has a value that counts{causes}")
        best = job.status.best
        if self.path and best.checkpoint and (copy := local_checkpoint(self.path, job, best.checkpoint.path)):
            here = best.checkpoint.model_copy(update={"path": str(copy.absolute())})
            return best.model_copy(update={"checkpoint": here})
        return best

    @property
    def trials(self) -> list[Trial]:
        """The best first."""
        found = self._read_whole()
        records = TrialTable(found.job, found.trials, found.now).records.values()
        named: list[Json] = [
            each | {"name": each["trial"], "phase": TrialPhase(each["phase"])} for each in records
        ]
        return [Trial(**{field.name: each[field.name] for field in fields(Trial)}) for each in named]

    def dataframe(self) -> "pandas.DataFrame":
        """A row for each trial, the best first, with the columns of `trialyard trials -o csv`."""
        return frames.trials_frame(self._read_whole())

    def history(self) -> "pandas.DataFrame":
        """A row for each trial and stored step, with the columns of `trialyard history -o csv`."""
        return frames.history_frame(self._read_whole())

    def to_optuna(self) -> "optuna.Study":
        """A study in memory, for Optuna's plots and importances."""
        from trialyard.client.study import study_of  # Optuna takes a second to import.

        return study_of(self._read_whole())

    def wait(self, timeout: float | None = None, *, quiet: bool = False) -> Self:
        """Returns once it has ended, also if it failed. After Ctrl-C or a TimeoutError it goes on running."""

        async def follow(cluster: Cluster) -> None:
            if not (await self._refresh(cluster)).ended:
                try:
                    self._job = await asyncio.wait_for(
                        until_ended(cluster, self._job.stored, quiet=quiet), timeout
                    )
                except TimeoutError:
                    raise TimeoutError(f"{self.name} has not ended after {timeout} s, and goes on") from None
            if self._job.spec.ttl_after_finished:
                with suppress(TrialyardError):
                    await self._refresh_trials(cluster)

        if not self.path:
            self._connected(follow)
        return self

    def pull(self, out: str | os.PathLike[str] | None = None, *, checkpoint: bool = True) -> Path:
        """Fetches the best checkpoint and the results into a new or empty folder, and returns that."""
        if self.path:
            return self.path if out is None else _copied(self.path, Path(out).expanduser())
        folder = None if out is None else Path(out)
        pulled = self._act(lambda cluster: pull(cluster, self.name, folder, checkpoint=checkpoint))
        for note in pulled.notes:
            warnings.warn(note, stacklevel=2)
        return pulled.path

    def suspend(self) -> None:
        self._act(lambda cluster: actions.suspend(cluster.api, self.namespace, self.name))

    def resume(self) -> None:
        self._act(lambda cluster: actions.resume(cluster.api, self.namespace, self.name))

    def stop(self) -> None:
        """Ends it with the best that it has. `wait` returns once its trials have saved."""
        self._act(lambda cluster: actions.stop(cluster.api, self.namespace, self.name))

    def retry(self, *trials: Trial | str | int, memory: str | None = None) -> None:
        """Runs these failed trials again, or all that failed."""
        names = [each.name if isinstance(each, Trial) else str(each) for each in trials]
        self._act(lambda cluster: actions.retry(cluster.api, self.namespace, self.name, names, memory))

    def add(self, point: Mapping[str, Any] | None = None, /, **params: Any) -> None:
        """Has it try this point next."""
        given = plain({**(point or {}), **params})
        self._act(lambda cluster: actions.add(cluster.api, self.namespace, self.name, given))

    def rerun(self, trial: Trial | str | None = None, *, max_steps: int | None = None) -> "Job":
        """Starts a job that repeats one trial, by default the best; with more steps, from its checkpoint."""
        name = trial.name if isinstance(trial, Trial) else trial or self.best.trial

        async def start(cluster: Cluster) -> Job:
            submission, note = await prepare_rerun(cluster, name, max_steps)
            [applied] = await submission.apply(cluster)
            if max_steps and "checkpoint" not in applied.stored["spec"]["rerun"]:
                warnings.warn(note, stacklevel=1)
            return Job.in_cluster(cluster.target, applied.stored)

        return self._act(start)

    def __repr__(self) -> str:
        """As it was last read: a debugger calls this too."""
        return f"<Job {one_line(headline(self._job))}>"

    def _repr_html_(self) -> str | None:
        try:
            return frames.html_of(self._read_whole())
        except TrialyardError:
            return None

    def _connected(self, work: Callable[[Cluster], Awaitable[T]]) -> T:
        if isinstance(self._where, Path):
            raise TrialyardError(
                f"{self.name} was loaded from {self._where}; trialyard.get gives a job in a cluster"
            )
        return in_cluster(self._where, work)

    def _act(self, work: Callable[[Cluster], Awaitable[T]]) -> T:
        async def on_this_job(cluster: Cluster) -> T:
            await self._refresh(cluster, must_exist=True)
            return await work(cluster)

        return self._connected(on_this_job)

    def _read(self) -> read.Job:
        return self._job if self.path else self._connected(self._refresh)

    def _read_whole(self) -> Snapshot:
        return self._whole if self.path and self._whole else self._connected(self._refresh_trials)

    async def _refresh(self, cluster: Cluster, *, must_exist: bool = False) -> read.Job:
        stored = await cluster.find(TUNING_JOB, self.name)
        # A later job of the same name is another one.
        if stored and read.id_of(stored).partition("/")[0] in (self._job.id, self._job.uid):
            self._job = read.Job.read(stored)
        elif must_exist or not self._job.ended:
            raise TrialyardError(f"TuningJob {self.name!r} was deleted")
        return self._job

    async def _refresh_trials(self, cluster: Cluster) -> Snapshot:
        known = self._whole
        job = await self._refresh(cluster, must_exist=not (known and known.job.ended))
        if (
            known
            and known.job.ended
            and job.ended
            and known.job.status.completion_time == job.status.completion_time
        ):
            self._whole = replace(known, job=job)
        else:
            self._whole = Snapshot(job, await read_trials(cluster.api, job), time.time())
        return self._whole


def _copied(source: Path, out: Path) -> Path:
    """It gets its name only once it is whole, and renaming fails where there is anything to overwrite."""
    if out.resolve().is_relative_to(source.resolve()):
        raise TrialyardError(f"{out} lies in the results folder itself; name another")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as draft:
            return shutil.copytree(source, Path(draft, "results"), symlinks=True).rename(out)
    except OSError as error:
        raise TrialyardError(f"cannot copy the results to {out}: {error.strerror or error}") from error
