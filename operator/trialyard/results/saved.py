"""A job and its trials as a results folder holds them, with no value of `env`, and how they are read back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trialyard.api.names import GROUP, RESULT_ANNOTATION
from trialyard.api.nulls import spec_with_nulls
from trialyard.api.times import epoch, stamp
from trialyard.results.env_values import without_env_values
from trialyard.results.first_release import pieced_together
from trialyard.results.job import Job, ReadError, Trial

JOB, TRIALS, UNFINISHED = "job.json", "trials.jsonl", "UNFINISHED.txt"
CHECKPOINT = "checkpoint"
_SAVED_AT, _SAVED_TRIALS = f"{GROUP}/saved-at", f"{GROUP}/saved-trials"
# Both repeat what is redacted elsewhere.
_LEFT_OUT = ("kubectl.kubernetes.io/last-applied-configuration", RESULT_ANNOTATION)
_OUR_FILES = (JOB, TRIALS, UNFINISHED, "status.json", "trials.csv", "best.json")


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A job and its trials at one moment."""

    job: Job
    trials: list[Trial]
    now: float
    # What the reader must know of where it comes from.
    notes: tuple[str, ...] = ()


def job_text(job: Job, trials: int, now: float) -> str:
    metadata = {key: value for key, value in job.stored["metadata"].items() if key != "managedFields"}
    annotations = {
        key: value for key, value in metadata.get("annotations", {}).items() if key not in _LEFT_OUT
    }
    metadata["annotations"] = annotations | {_SAVED_AT: stamp(now), _SAVED_TRIALS: str(trials)}
    spec = spec_with_nulls(job.stored)
    spec = spec | {"trialTemplate": without_env_values(spec["trialTemplate"])}
    return (
        json.dumps(job.stored | {"metadata": metadata, "spec": spec, "status": job.stored_status}, indent=2)
        + "\n"
    )


def trials_text(job: Job, trials: Sequence[Trial]) -> str:
    stored = (trial.stored for trial in trials if trial.stored)
    redacted = (each | {"status": job.redactor.status(each.get("status", {}))} for each in stored)
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in redacted)


def local_checkpoint(folder: Path, job: Job, path: str) -> Path | None:
    """The folder's copy of the checkpoint that the cluster had at `path`."""
    best = job.status.best and job.status.best.checkpoint
    copy = folder / (
        CHECKPOINT if best and best.path == path else Path("checkpoints", *Path(path).parts[-2:])
    )
    return copy if copy.is_dir() else None


def read_folder(folder: Path, *, whole: bool = True) -> Snapshot:
    if not folder.is_dir():
        raise ReadError(f"{folder} is not a folder" if folder.exists() else f"there is no folder {folder}")
    present = {name for name in _OUR_FILES if (folder / name).is_file()}
    if not present:
        inside = sorted(each.parent for each in folder.glob("*/status.json"))
        hint = f"; did you mean {inside[-1]}?" if inside else f": it has no {JOB}"
        raise ReadError(f"{folder} is not a Trialyard results folder{hint}")
    first_release = present.isdisjoint((JOB, TRIALS))
    if missing := [
        n for n in (("status.json", "trials.csv") if first_release else (JOB, TRIALS)) if n not in present
    ]:
        raise ReadError(
            f"{folder} is incomplete, or not a Trialyard job's results folder: it has no {missing[0]}"
        )
    try:
        found = _of_first_release(folder) if first_release else _read(folder, UNFINISHED in present, whole)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        files = "status.json, best.json and trials.csv" if first_release else f"{JOB} and {TRIALS}"
        cause = f"no field {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ReadError(
            f"{folder} is damaged, or not a Trialyard results folder: cannot read {files} ({cause})"
        ) from error
    if UNFINISHED in present:
        note = f"{folder} is incomplete: its run is still going, or ended before it had saved everything."
        return replace(found, notes=(*found.notes, note))
    return found


def _read(folder: Path, unfinished: bool, whole: bool) -> Snapshot:
    stored = json.loads((folder / JOB).read_bytes())
    job, annotations = Job.read(stored), stored["metadata"]["annotations"]
    with (folder / TRIALS).open("rb") as lines:
        trials = [Trial.read(json.loads(line), whole=whole) for line in lines if line.strip()]
    if stranger := next((each for each in trials if not job.owns(each)), None):
        raise ValueError(f"{stranger.name} is not a trial of {job.name}")
    # While a run goes on, the two files are replaced one after the other.
    if len(trials) != (count := int(annotations[_SAVED_TRIALS])) and not unfinished:
        raise ReadError(
            f"{folder} is incomplete: {TRIALS} holds {len(trials):,} of the job's {count:,} trials"
        )
    return Snapshot(job, trials, epoch(annotations[_SAVED_AT]))


def _of_first_release(folder: Path) -> Snapshot:
    job, trials = pieced_together(folder)
    note = f"{folder} was written by release 0.1, which kept each trial's result but no curves and no spec."
    return Snapshot(
        job, trials, epoch(job.status.completion_time or job.stored["metadata"]["creationTimestamp"]), (note,)
    )
