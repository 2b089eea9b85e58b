"""Fetches a job's best checkpoint and its results into a folder."""

import errno
import os
import secrets
import shutil
import tarfile
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from trialyard.client.cluster import Cluster
from trialyard.client.code_archive import in_words
from trialyard.client.errors import TrialyardError
from trialyard.client.extract import extract
from trialyard.client.progress import Progress, no_progress
from trialyard.client.storage import open_storage
from trialyard.kube.kinds import TUNING_JOB
from trialyard.results.cluster import read_trials
from trialyard.results.folder import write_results
from trialyard.results.job import Job, Trial
from trialyard.results.saved import CHECKPOINT, UNFINISHED
from trialyard.results.summary import caveats

RESULTS = Path("trialyard-results")


@dataclass(frozen=True)
class Pulled:
    path: Path
    #: What the user should know of it.
    notes: list[str]


async def pull(
    cluster: Cluster,
    name: str,
    out: str | Path | None = None,
    *,
    checkpoint: bool = True,
    progress: Progress = no_progress,
    image: str | None = None,
) -> Pulled:
    """Into `out`, which must be new or empty; by default trialyard-results/NAME, or else NAME_2 and so on.

    It is written under a hidden name, and gets its own only once it is whole.
    """
    target = Path(out).expanduser().resolve() if out is not None else None
    if target and target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise TrialyardError(
            f"{out} exists and is not an empty folder; nothing is overwritten, so name another"
        )
    job = Job.read(await cluster.get(TUNING_JOB, name))
    trials = await read_trials(cluster.api, job)
    notes = [] if job.ended else [f"{job.name} has not ended; these are its results so far."]
    notes += [f"{label}: {text.rstrip('.')}." for label, text in caveats(job)]
    parent = RESULTS if target is None else target if target.exists() else target.parent
    draft = parent / f".{job.name}.{secrets.token_hex(4)}.partial"
    try:
        draft.mkdir(parents=True)
        (draft / UNFINISHED).write_text("`trialyard pull` is still writing this folder, or was killed.\n")
        if checkpoint:
            notes += await _fetch_checkpoint(cluster, job, trials, draft / CHECKPOINT, progress, image)
        write_results(draft, job, trials, time.time())
        path = _put_in_place(draft, target, job.name)
    except OSError as error:
        raise TrialyardError(f"cannot write to {out or RESULTS}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Pulled(path if out is None else Path(out).expanduser(), notes)


async def _fetch_checkpoint(
    cluster: Cluster, job: Job, trials: list[Trial], into: Path, progress: Progress, image: str | None
) -> list[str]:
    best, template = job.status.best, job.spec.trial_template
    if best is None:
        return ["There is no best trial, and so no checkpoint."]
    if not template.storage or template.storage.keep == "none":
        return ["There is no checkpoint: the job has no `storage` that keeps one."]
    if best.checkpoint is None:
        return [f"There is no checkpoint: {best.trial} saved none at its best step."]
    path, nodes = (
        best.checkpoint.path,
        [node for t in trials if t.name == best.trial for node in t.status.nodes],
    )
    done = total = 0

    async def counted(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        nonlocal done
        async for chunk in chunks:
            done += len(chunk)
            progress(done, max(total, done + 1))
            yield chunk

    progress(0, 0)
    try:
        async with open_storage(
            cluster, template, "download", node=next(iter(nodes), None), image=image
        ) as storage:
            total = await storage.size_of(path)
            if total > (free := shutil.disk_usage(into.parent).free):
                raise TrialyardError(f"it takes {in_words(total)}, and this disk has {in_words(free)} free")
            async with aclosing(storage.read_folder(path)) as chunks:
                left_out = await extract(counted(chunks), into)
    except (TrialyardError, tarfile.TarError) as error:
        moved_on = "" if job.ended else " A running job replaces its checkpoints, so try again."
        raise TrialyardError(
            f"cannot fetch the checkpoint {path}: {error}.{moved_on} --no-checkpoint fetches all else"
        ) from error
    progress(done, done)
    notes = [
        f"{CHECKPOINT}/{name} was left out: it is no file, or links outside the folder." for name in left_out
    ]
    if any(each.checkpoint and each.trial != best.trial for each in job.status.front or ()):
        notes.append("The checkpoints of the front's other trials stay on the job's storage.")
    return notes if any(into.iterdir()) else [*notes, f"{best.trial} saved nothing in its checkpoint."]


def _put_in_place(draft: Path, target: Path | None, name: str) -> Path:
    if target == draft.parent:
        # The folder was there, and may be a mount or someone's working directory. The mark comes first.
        if os.listdir(target) != [draft.name]:
            raise OSError(errno.ENOTEMPTY, "something else has written to it meanwhile")
        for child in sorted(draft.iterdir(), key=lambda each: each.name != UNFINISHED):
            child.rename(target / child.name)
        (target / UNFINISHED).unlink()
        return target
    (draft / UNFINISHED).unlink()
    if target:
        return draft.rename(target)  # It fails where there is anything to overwrite.
    # No job's name has an underscore.
    paths = (RESULTS / (name if number == 1 else f"{name}_{number}") for number in count(1))
    return draft.rename(next(path for path in paths if not os.path.lexists(path)))
