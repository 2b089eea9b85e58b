"""Where things lie on the shared volume. Paths are relative to its root."""

from dataclasses import dataclass
from posixpath import basename, dirname, join, normpath, relpath

from trialyard.manifests.definition import Definition

# The archives of `run --code`. No job's folder starts with a dot.
CODE_FOLDER = ".code"


@dataclass(frozen=True, slots=True)
class Layout:
    mount: str
    stem: str

    @classmethod
    def of(cls, definition: Definition) -> "Layout | None":
        storage = definition.template.storage
        return cls(normpath(storage.mount_path), definition.stem) if storage else None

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
        return join(self.mount, path)

    def relative(self, path: str) -> str:
        return relpath(path, self.mount)
