"""Packs a folder for `run --code`."""

import gzip
import hashlib
import heapq
import io
import os
import stat
import tarfile
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from pathlib import Path, PurePosixPath
from posixpath import relpath
from typing import IO

from trialyard.client.code_files import commit_of, shipped_files
from trialyard.client.errors import TrialyardError
from trialyard.manifests.code import FILE_LIST, FOLDER, SDK

MAX_BYTES = 256 * 2**20
MAX_FILES = 20_000
# One time for all: the SDK sees by it that a trial has changed a file, and the same files pack the same.
_FILE_TIME = 1_000_000_000
_SDK_NAME = "trialyard_sdk"


class Archive:
    """A gzipped tar, in a temporary file."""

    def __init__(self, hash: str = "", commit: str | None = None) -> None:
        self.hash, self.commit = hash, commit
        self.size = 0
        #: The size of each of the user's files.
        self.sizes: dict[str, int] = {}
        self.warnings: list[str] = []
        self._digest = hashlib.sha256()
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def write(self, data: bytes, /) -> int:
        self._digest.update(data)
        self.size += len(data)
        return self._file.write(data)

    def flush(self) -> None:
        self._file.flush()

    def chunks(self, size: int) -> Iterator[bytes]:
        for start in range(0, self.size, size):
            self._file.seek(start)
            yield self._file.read(size)


def in_words(size: float) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:,.1f} KiB"


def largest(sizes: dict[str, int]) -> str:
    """The end of a refusal."""
    top = heapq.nlargest(5, sizes, key=sizes.__getitem__)
    named = ", ".join(f"{name} ({in_words(sizes[name])})" for name in top)
    return f"The largest files are {named}; list in .gitignore what trials do not need" if top else ""


def pack(folder: str | Path, *, wants_sdk: bool = False, unhashed: Path | None = None) -> Archive:
    """`unhashed` is the manifest's own file: raising maxTrials in it does not change the code."""
    root = Path(folder).expanduser().resolve()
    if not root.is_dir():
        raise TrialyardError(f"--code: {folder} is not a folder")
    try:
        archive = Archive(commit=commit_of(root))
        archive.sizes = _measured(root, folder)
        level = 6 if sum(archive.sizes.values()) < MAX_BYTES // 10 else 1
        with (
            gzip.GzipFile("", "wb", level, archive, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w|", format=tarfile.GNU_FORMAT, bufsize=2**16) as tar,
        ):
            writer = _Writer(tar)
            _add_folder(writer, root, archive, unhashed and unhashed.resolve())
            _add_sdk(writer, root, wants_sdk)
    except OSError as error:
        raise TrialyardError(f"--code: cannot pack {error.filename or folder}: {error.strerror}") from error
    return archive


def _measured(root: Path, shown: str | Path) -> dict[str, int]:
    names = sorted(islice(shipped_files(root), MAX_FILES + 1))
    sizes = {name: (root / name).lstat().st_size for name in names}
    if not sizes:
        raise TrialyardError(f"--code: {shown} holds no file to ship")
    if len(sizes) > MAX_FILES:
        [(most, _)] = Counter(name.partition("/")[0] for name in names).most_common(1)
        raise TrialyardError(
            f"--code: {shown} holds more than the limit of {MAX_FILES:,} files, many of them in {most}. "
            + largest(sizes)
        )
    if (total := sum(sizes.values())) > MAX_BYTES:
        raise TrialyardError(
            f"--code: {shown} holds {in_words(total)}, and the limit is {MAX_BYTES >> 20} MiB. "
            + largest(sizes)
        )
    return sizes


class _Writer:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self.files: list[str] = []
        self.sdk_users: set[PurePosixPath] = set()

    def add(self, name: str, data: bytes = b"", mode: int = 0o644, link: str | None = None) -> None:
        info = tarfile.TarInfo(name)
        info.size, info.mode, info.mtime = len(data), mode, _FILE_TIME
        if link is None:
            self.files.append(name)
        else:
            info.type, info.linkname = tarfile.SYMTYPE, link
        self._tar.addfile(info, io.BytesIO(data))


def _add_folder(writer: _Writer, root: Path, archive: Archive, unhashed: Path | None) -> None:
    summary = hashlib.sha256()
    for name in archive.sizes:
        path = root / name
        if path.is_symlink():
            target, link = Path(os.path.realpath(path)), os.readlink(path)
            if target.is_relative_to(root):
                link = os.path.relpath(target, path.parent)
            else:
                archive.warnings.append(
                    f"{name} links to {link}, outside the folder; only the link is shipped"
                )
            writer.add(f"{FOLDER}/{name}", link=link)
            mode, data = 0, os.fsencode(link)
        else:
            mode, data = 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644, path.read_bytes()
            writer.add(f"{FOLDER}/{name}", data, mode)
            if _SDK_NAME.encode() in data and _SDK_NAME not in PurePosixPath(name).parts:
                writer.sdk_users.update(
                    PurePosixPath(name).parents if name.endswith(".py") else [PurePosixPath()]
                )
        if path != unhashed:
            summary.update(b"%b\0%o\0%b" % (os.fsencode(name), mode, hashlib.sha256(data).digest()))
    archive.hash = summary.hexdigest()


def _add_sdk(writer: _Writer, root: Path, wanted: bool) -> None:
    """Python finds a module through a folder above it, so a link in each of those serves any way to start.

    PYTHONPATH would do with one, but would replace the image's own.
    """
    folders = writer.sdk_users | ({PurePosixPath()} if wanted else set())
    if folders:
        sdk = Path(str(files(_SDK_NAME)))
        for path in sorted(sdk.rglob("*.py")):
            writer.add(f"{SDK}/{path.relative_to(sdk).as_posix()}", path.read_bytes())
    for folder in sorted(folders):
        if not any(os.path.lexists(root / folder / name) for name in (_SDK_NAME, f"{_SDK_NAME}.py")):
            writer.add(str(FOLDER / folder / _SDK_NAME), link=relpath(f"/{SDK}", f"/{FOLDER}/{folder}"))
    writer.add(FILE_LIST, b"\0".join(map(os.fsencode, writer.files)))
