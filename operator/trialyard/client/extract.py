"""Unpacks a tar stream that nobody vouches for, in bounded memory."""

import asyncio
import os
import shutil
import socket
import tarfile
from collections.abc import AsyncIterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

_CHUNK = 256 * 1024


async def extract(chunks: AsyncIterable[bytes], into: Path) -> list[str]:
    """Writes only below `into`, a new folder. Returns what it left out: devices, and links that lead out."""
    loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
    ours.setblocking(False)
    unpacking = loop.run_in_executor(None, _unpack, theirs, into)
    try:
        with ours:
            async for chunk in chunks:
                try:
                    await loop.sock_sendall(ours, chunk)
                except ConnectionError:
                    break  # It has failed, and says why below.
    except BaseException:
        # It must have stopped writing before the caller removes the folder.
        with suppress(OSError, tarfile.TarError):
            await unpacking
        raise
    return await unpacking


def _unpack(source: socket.socket, into: Path) -> list[str]:
    links: dict[Path, str] = {}
    left_out = []
    with source, source.makefile("rb") as stream:
        into.mkdir()
        with tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK // 4) as tar:
            for member in tar:
                path = _inside(into, member.name)
                (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
                if member.isreg() and (content := tar.extractfile(member)):
                    with open(path, "xb") as file:
                        shutil.copyfileobj(content, file, _CHUNK)
                        file.flush()
                        os.fsync(file)
                    if member.mode & 0o100:
                        path.chmod(path.stat().st_mode | 0o100)
                elif member.islnk():
                    shutil.copyfile(_inside(into, member.linkname), path)
                elif member.issym():
                    links[path] = member.linkname
                elif not member.isdir():
                    left_out.append(path)
        while stream.read(_CHUNK):
            pass
    # Last, so that nothing is written through one. The folder of each exists, so none lies in another.
    for path, target in links.items():
        path.symlink_to(target)
    root = into.resolve()
    for path in [each for each in links if not Path(os.path.realpath(each)).is_relative_to(root)]:
        path.unlink()
        left_out.append(path)
    return [str(path.relative_to(into)) for path in left_out]


def _inside(folder: Path, name: str) -> Path:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not (folder / path).is_relative_to(folder):
        raise tarfile.TarError(f"{name} lies outside the folder")
    return folder / path
