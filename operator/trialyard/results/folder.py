"""The results folder: what `run --sandbox` saves before the sandbox, and its volume, go."""

import json
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from trialyard.api.base import Json
from trialyard.api.names import stem
from trialyard.api.trialgroup import Storage
from trialyard.manifests.layout import Layout
from trialyard.results.best import best_json, best_trial_of
from trialyard.results.job import Job, Trial
from trialyard.results.report.page import render
from trialyard.results.trial_table import TrialTable

# The local folder of a namespace's claim.
VolumeDir = Callable[[str, str], Path]


def new_folder(parent: Path, name: str) -> Path:
    """NAME, else NAME-2 and so on: an earlier run's results are never written over."""
    parent.mkdir(parents=True, exist_ok=True)
    folder, number = parent / name, 1
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            number += 1
            folder = parent / f"{name}-{number}"


def write_job(volume_dir: VolumeDir, folder: Path, job: Job, trials: Sequence[Trial]) -> None:
    now = time.time()
    winner = best_trial_of(job, trials)
    _write_json(folder / "status.json", job.stored_status)
    if winner:
        _write_json(folder / "best.json", best_json(job, winner))
    (folder / "trials.csv").write_bytes(TrialTable(job, trials, now).csv().encode())
    failed = [trial for trial in trials if trial.status.phase == "Failed"]
    if failed:
        tails = (f"== {t.name}: {t.status.reason}\n{t.status.log_tail or t.status.message}\n" for t in failed)
        (folder / "failures.log").write_bytes("\n".join(tails).encode())
    if storage := job.spec.trial_template.storage:
        checkpoint = winner.best.checkpoint.path if winner and winner.best.checkpoint else None
        _copy_files(
            volume_dir(job.namespace, storage.claim_name),
            storage,
            stem(job.name, job.uid),
            checkpoint,
            folder,
        )
    (folder / "report.html").write_bytes(render(job, trials, now).encode())


def write_group(volume_dir: VolumeDir, folder: Path, stored: Json) -> None:
    metadata, status = stored["metadata"], Trial.read(stored).status
    if stored["spec"].get("storage"):
        storage = Storage.model_validate(stored["spec"]["storage"])
        volume = volume_dir(metadata["namespace"], storage.claim_name)
        checkpoint = status.checkpoint.path if status.checkpoint else None
        _copy_files(volume, storage, stem(metadata["name"], metadata["uid"]), checkpoint, folder)
    _write_json(folder / "status.json", stored.get("status", {}))


def _copy_files(
    volume: Path, storage: Storage, owner_stem: str, checkpoint: str | None, folder: Path
) -> None:
    """What would have outlived the job on a cluster: each trial's own folder, and what storage.keep names."""
    layout = Layout(str(PurePosixPath(storage.mount_path)), owner_stem)
    wanted = {"trials": layout.trial_dir("")}
    if checkpoint:
        wanted["checkpoint"] = layout.relative(checkpoint)
    if storage.keep == "all":
        wanted["checkpoints"] = layout.checkpoints("")
    for name, path in wanted.items():
        if (volume / path).is_dir():
            shutil.copytree(volume / path, folder / name, symlinks=True)


def _write_json(path: Path, data: Json) -> None:
    path.write_text(json.dumps(data, indent=2) + "\n")
