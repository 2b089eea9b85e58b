"""Where things lie on the shared volume or in the bucket. Paths are relative to its root."""

from dataclasses import dataclass
from posixpath import basename, dirname, join, normpath, relpath

from trialyard.api.trialgroup import Storage
from trialyard.manifests.definition import Definition

# The archives of `run --code`. No job's folder starts with a dot.
CODE_FOLDER = ".code"


@dataclass(frozen=True, slots=True)
class Layout:
    mount: str
    stem: str
    # With a bucket, `mount` is each pod's own disk.
    url: str | None = None

    @classmethod
    def of(cls, definition: Definition) -> "Layout | None":
        storage = definition.template.storage
        return cls.on(storage, definition.stem) if storage else None

    @classmethod
    def on(cls, storage: Storage, stem: str) -> "Layout":
        return cls(normpath(storage.mount_path), stem, storage.url and storage.url.rstrip("/"))

    @property
    def needs_sdk(self) -> bool:
        return self.url is not None

    def trial_dir(self, trial: str) -> str:
        return f"{self.stem}/trials/{trial}"

    def log_file(self, trial: str) -> str:
        return f"{self.trial_dir(trial)}/output.log"

    def checkpoints(self, trial: str) -> str:
        return f"{self.stem}/checkpoints/{trial}"

    def attempt_checkpoint(self, trial: str, attempt: int) -> str:
        """Where a program without the SDK saves. It counts as complete once the program has exited 0."""
        return f"{self.checkpoints(trial)}/a{attempt}-t0-0"

    @staticmethod
    def saver_of(checkpoint: str) -> str:
        """The name of the trial in whose folder it lies."""
        return basename(dirname(checkpoint))

    def absolute(self, path: str) -> str:
        return join(self.url or self.mount, path)

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.url}/") if self.url else relpath(path, self.mount)
