"""Which files of a folder `run --code` ships."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from trialyard.client.errors import TrialyardError
from trialyard.results.saved import UNFINISHED

_NEVER = re.compile(r"\.git|__pycache__|trialyard-results|\.envrc|\.env([.-].*)?|.*\.env", re.DOTALL)
_OF_ENVIRONMENT = frozenset({"pyvenv.cfg", "conda-meta", "bin", "etc", "include", "lib", "lib64", "share"})
_OF_ENVIRONMENT |= {"Include", "Lib", "Scripts"}
# A sandbox's folder holds its administrator's credentials, and may hold the user's own files too.
_OF_SANDBOX = frozenset({"kubeconfig", "logs", "volumes", "sandbox.json", "sandbox.lock", "sandbox.state"})


def shipped_files(root: Path) -> Iterator[str]:
    """The paths of files and links, relative to `root`, in no order."""

    @cache
    def left_out(folder: PurePosixPath) -> frozenset[str] | None:
        """The names in it that stay behind, or None if it does."""
        if folder.name and not is_shipped(folder):
            return None
        names = frozenset(os.listdir(root / folder))
        if root / folder == Path.home().resolve():
            # A notebook often starts there, beside .ssh, .aws and .kube.
            return frozenset(name for name in names if name.startswith("."))
        if "pyvenv.cfg" in names or "conda-meta" in names:
            return None if folder.name else _OF_ENVIRONMENT
        if folder.name and _holds_results(names):
            return None
        return _OF_SANDBOX if "sandbox.lock" in names else frozenset()

    def is_shipped(path: PurePosixPath) -> bool:
        names = left_out(path.parent)
        return names is not None and path.name not in names and not _NEVER.fullmatch(path.name)

    def walk(folder: PurePosixPath, ignoring: bool = False) -> Iterator[str]:
        """Git decides from the first folder on that has a say, and again in each repository inside it."""
        here = root / folder
        names = os.listdir(here)
        if ".git" in names or ".gitignore" in names or ignoring:
            names = _not_ignored(here)
        for path in (folder / name for name in dict.fromkeys(names)):
            # Git still lists a file that has been deleted.
            if not (os.path.lexists(root / path) and is_shipped(path)):
                continue
            if (root / path).is_symlink() or (root / path).is_file():
                yield str(path)
            elif (root / path).is_dir() and left_out(path) is not None:
                yield from walk(path)

    return walk(PurePosixPath(), ignoring=_in_repository(root))


def commit_of(root: Path) -> str | None:
    if not _in_repository(root):
        return None
    commit = _git(root, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    changed = _git(root, "status", "--porcelain", "-z", "--no-renames", ".").split(b"\0")
    dirty = any(not _NEVER.fullmatch(Path(os.fsdecode(line[3:])).name) for line in changed if line)
    return commit + "-dirty" * dirty if commit else None


def _holds_results(names: frozenset[str]) -> bool:
    return UNFINISHED in names or {"status.json", "trials.csv"} <= names


def _in_repository(folder: Path) -> bool:
    """Not if the repository around it ignores it whole: it was named, so it is meant."""
    if (folder / ".git").exists():
        return True
    return any((each / ".git").exists() for each in folder.parents) and not _git(folder, "check-ignore", ".")


def _not_ignored(folder: Path) -> list[str]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if _in_repository(folder):
        listed = _git(folder, *listing)
    else:
        with tempfile.TemporaryDirectory() as empty:
            _git(Path(empty), "init", "--quiet", "--bare", "--template=")
            listed = _git(folder, f"--git-dir={empty}", "--work-tree=.", *listing)
    return [name for name in map(os.fsdecode, listed.split(b"\0")) if name not in ("", "./")]


def _git(folder: Path, *arguments: str) -> bytes:
    # Inside a git hook these would name another repository.
    unwanted = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in unwanted}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=folder, env=env, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise TrialyardError(f"install git: only it can say which files of {folder} are ignored") from None
    if done.returncode > 1:
        cause = done.stderr.decode(errors="replace").strip()
        raise TrialyardError(f"git cannot say which files of {folder} are ignored: {cause}")
    return done.stdout
