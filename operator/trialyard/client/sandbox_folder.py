"""The results folder of `run --sandbox`, and what is copied into it from the sandbox's volumes."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from trialyard.api.base import Json
from trialyard.api.names import stem
from trialyard.api.trialgroup import Storage, TrialTemplate
from trialyard.manifests.layout import Layout
from trialyard.results.env_values import Redactor
from trialyard.results.folder import write_file, write_results
from trialyard.results.job import Job, Trial, id_of
from trialyard.results.report.page import render
from trialyard.results.saved import UNFINISHED


class ResultsFolder:
    """Of one job or lone TrialGroup. `volumes` holds a folder for each namespace, and in it each claim."""

    def __init__(self, parent: Path, stored: Json, volumes: Path) -> None:
        metadata, spec = stored["metadata"], stored["spec"]
        self._parent, self._name, self._volumes = parent, metadata["name"], volumes
        template = TrialTemplate.model_validate(spec.get("trialTemplate", spec), extra="ignore")
        self._redactor = Redactor(template)
        self._storage = template.storage or Storage(claim_name="none", keep="none")
        self._volume = volumes / metadata["namespace"] / (self._storage.claim_name or ".bucket")
        self._copied: Path | None = None
        self.path: Path | None = None
        self.update(stored)

    def update(self, stored: Json) -> None:
        self.layout = Layout.on(self._storage, stem(self._name, id_of(stored)))
        status = stored.get("status") or {}
        #: Where the best checkpoint lies on the sandbox's volume.
        self.checkpoint = self._checkpoint_of(status.get("best") or status)
        self._of_front = set(filter(None, map(self._checkpoint_of, status.get("front") or ())))

    def _checkpoint_of(self, result: Json) -> Path | None:
        saved, kept = result.get("checkpoint"), self._storage.keep != "none"
        return self._volume / self.layout.relative(saved["path"]) if saved and kept else None

    def to_fetch(self) -> dict[str, Path]:
        """Folders of a bucket, and where on the sandbox's disk they are looked for."""
        folders = [self.checkpoint, self._volume / self.layout.trial_dir("")]
        return {self.layout.absolute(str(each.relative_to(self._volume))): each for each in folders if each}

    def write_job(self, job: Job, trials: Sequence[Trial], now: float) -> None:
        self._drop_outdated_checkpoint()
        write_results(self._made(), job, trials, now, report=False)

    def write_status(self, status: Json) -> None:
        write_file(self._made() / "status.json", json.dumps(self._redactor.status(status), indent=2) + "\n")

    def write_report(self, job: Job, trials: Sequence[Trial], now: float) -> None:
        write_file(self._made() / "report.html", render(job, trials, now))

    def copy_checkpoint(self) -> None:
        self._drop_outdated_checkpoint()
        if self.checkpoint and self.checkpoint != self._copied and self.checkpoint.is_dir():
            self._copy(self.checkpoint, "checkpoint")
            self._copied = self.checkpoint

    def copy_trial_files(self) -> set[Path]:
        """Returns what on the volume is now safe here, or is not to outlive the job."""
        trials, checkpoints = (
            self._volume / path for path in (self.layout.trial_dir(""), self.layout.checkpoints(""))
        )
        done = {self._volume / self.layout.stem / "result.json", *checkpoints.glob("*/a*-t*")}
        for source in [trials, checkpoints] if self._storage.keep == "all" else [trials]:
            if source.is_dir():
                self._copy(source, source.name)
                done.add(source)
        front = [path for path in self._of_front - {self.checkpoint} if path.is_dir()]
        if front and checkpoints not in done:

            def unwanted(folder: str, names: list[str]) -> list[str]:
                within = any(map(Path(folder).is_relative_to, front))
                return (
                    []
                    if within
                    else [n for n in names if not any(p.is_relative_to(Path(folder, n)) for p in front)]
                )

            self._copy(checkpoints, checkpoints.name, unwanted)
        return done

    def copy_other_files(self, done: Collection[Path]) -> None:
        """Whatever else trials wrote to any claim."""
        if holds_files(self._volumes, done):

            def unwanted(folder: str, names: list[str]) -> list[str]:
                return [name for name in names if not holds_files(Path(folder, name), done)]

            self._copy(self._volumes, "volumes", unwanted)

    def mark_finished(self) -> None:
        if self.path:
            (self.path / UNFINISHED).unlink(missing_ok=True)

    def _made(self) -> Path:
        """NAME, else NAME-2 and so on: an earlier run's results are never written over."""
        if self.path is None:
            self._parent.mkdir(parents=True, exist_ok=True)
            number = 1
            while self.path is None:
                path = self._parent / (self._name if number == 1 else f"{self._name}-{number}")
                with suppress(FileExistsError):
                    path.mkdir()
                    self.path = path
                number += 1
            write_file(
                self.path / UNFINISHED,
                "This run is still going, or ended before all its results were saved here.\n"
                f"The checkpoints and other files of its trials are under {self._volumes}\n",
            )
        return self.path

    def _drop_outdated_checkpoint(self) -> None:
        """checkpoint/ is always the one that best.json names."""
        if self._copied and self._copied != self.checkpoint:
            outdated = (self._made() / "checkpoint").rename(self._made() / ".checkpoint.outdated")
            self._copied = None
            shutil.rmtree(outdated)

    def _copy(
        self, source: Path, name: str, ignore: Callable[[str, list[str]], list[str]] | None = None
    ) -> None:
        partial = self._made() / f".{name}.partial"
        try:
            shutil.copytree(source, partial, symlinks=True, ignore=ignore, copy_function=_copy_file)
            partial.rename(partial.with_name(name))
        except shutil.Error as errors:
            file, _target, why = errors.args[0][0]
            raise OSError(f"{why.partition(':')[0]} for {Path(file).name}") from errors
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def holds_files(path: Path, but: Collection[Path] = ()) -> bool:
    if path in but:
        return False
    if path.is_symlink() or not path.is_dir():
        return os.path.lexists(path)
    return not os.access(path, os.R_OK) or any(holds_files(child, but) for child in path.iterdir())


def _copy_file(source: str, target: str) -> None:
    """A pipe or a socket holds no data. On the same disk a link takes neither time nor room."""
    if os.path.isfile(source) or not os.path.lexists(source):
        try:
            os.link(source, target)
        except OSError:
            with open(shutil.copy2(source, target), "rb") as copy:
                os.fsync(copy)
