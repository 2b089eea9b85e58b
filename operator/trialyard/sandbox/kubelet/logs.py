"""A container's log: written as a container runtime does, and read as the kubelet serves it.

The file is a run of records, each the time, the length and the bytes of one read from the container's
pipes, so the cost follows the bytes and not the number of lines.
"""

import asyncio
import contextlib
import logging
import os
import struct
import time
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

logger = logging.getLogger(__name__)

_HEADER = struct.Struct("<QI")
# As in containerd, an unfinished line is held back until it is this long.
_LONGEST_HELD = 16 * 1024
_BATCH = 64 * 1024
_MARK_EVERY = 256 * 1024
_ROTATE_AT = 256 * 1024 * 1024


class _Mark(NamedTuple):
    """A place where reading can begin, and what came before it."""

    offset: int
    lines: int
    nanoseconds: int


@dataclass(frozen=True)
class LogQuery:
    follow: bool = False
    timestamps: bool = False
    since_nanoseconds: int = 0
    tail_lines: int | None = None


class Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._generation = 0
        self._end = _Mark(0, 0, 0)
        self._marks = [self._end]
        self._closed = False
        self._grown = asyncio.Event()
        self._pipes: dict[int, bytes] = {}
        self._drained = asyncio.Event()

    def open_pipe(self) -> int:
        """The end that the container writes to; the caller closes it."""
        reading, writing = os.pipe()
        self._pipes[reading] = b""
        asyncio.get_running_loop().add_reader(reading, self._pump, reading)
        return writing

    async def finish(self) -> None:
        """Takes in the rest of the output, once the container has ended."""
        if self._pipes:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), 5)
        self.close()

    def close(self) -> None:
        for pipe in list(self._pipes):
            self._close_pipe(pipe)
        if self._file:
            self._file.close()
        self._closed = True
        self._grown.set()

    def _pump(self, pipe: int) -> None:
        chunk = os.read(pipe, _BATCH)
        if not chunk:
            self._close_pipe(pipe)
            return
        data = (self._pipes[pipe] + chunk).replace(b"\r\n", b"\n")
        cut = data.rfind(b"\n") + 1
        if len(data) - cut >= _LONGEST_HELD:
            cut = len(data)
        self._pipes[pipe] = data[cut:]
        self.append(data[:cut])

    def _close_pipe(self, pipe: int) -> None:
        asyncio.get_running_loop().remove_reader(pipe)
        os.close(pipe)
        self.append(self._pipes.pop(pipe))
        if not self._pipes:
            self._drained.set()

    def append(self, data: bytes) -> None:
        if not data:
            return
        now = max(time.time_ns(), self._end.nanoseconds + 1)
        record = _HEADER.pack(now, len(data)) + data
        try:
            file = self._file if self._file and self._end.offset < _ROTATE_AT else self._begin_file()
            if os.pwrite(file.fileno(), record, self._end.offset) < len(record):
                raise OSError("the disk is full")
        except OSError as error:
            logger.warning("Output for %s is lost: %s", self._path, error)
            return
        if self._end.offset - self._marks[-1].offset >= _MARK_EVERY:
            self._marks.append(self._end)
        self._end = _Mark(self._end.offset + len(record), self._end.lines + data.count(b"\n"), now)
        self._grown.set()

    def _begin_file(self) -> BinaryIO:
        """Readers of the earlier file keep it open, and so read it to its end."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.unlink(missing_ok=True)
        earlier, self._file = self._file, self._path.open("wb", buffering=0)
        if earlier:
            earlier.close()
        self._generation += 1
        self._end = _Mark(0, 0, self._end.nanoseconds)
        self._marks = [self._end]
        return self._file

    async def read(self, query: LogQuery) -> AsyncGenerator[bytes]:
        unwanted = 0 if query.tail_lines is None else max(0, self._end.lines - query.tail_lines)
        start = max(
            mark
            for mark in self._marks
            if mark.offset == 0 or mark.lines < unwanted or mark.nanoseconds < query.since_nanoseconds
        )
        formatter = _Formatter(query, lines_to_skip=max(0, unwanted - start.lines))
        offset, last_wanted = start.offset, self._end.nanoseconds
        if not self._generation and not (query.follow and await self._outgrows(0, 0)):
            return
        while True:
            generation = self._generation
            try:
                file = self._path.open("rb", buffering=0)
            except FileNotFoundError:  # the pod is gone
                return
            with file:
                while True:
                    records = list(_records(file, offset))
                    offset += sum(_HEADER.size + len(data) for _, data in records)
                    if records:
                        yield b"".join(formatter.format(*record) for record in records)
                        if not query.follow and records[-1][0] >= last_wanted:
                            return
                        await asyncio.sleep(0)  # a fast reader must not starve the other pods
                    elif generation != self._generation:
                        break
                    elif not query.follow or not await self._outgrows(generation, self._end.offset):
                        return
            offset = 0

    async def _outgrows(self, generation: int, offset: int) -> bool:
        """Waits for more output; False if there will be none."""
        while (self._generation, self._end.offset) == (generation, offset):
            if self._closed:
                return False
            self._grown.clear()
            await self._grown.wait()
        return True


def _records(file: BinaryIO, offset: int) -> Iterator[tuple[int, bytes]]:
    block = os.pread(file.fileno(), 2 * _BATCH, offset)  # holds at least the longest record
    position = 0
    while position + _HEADER.size <= len(block):
        nanoseconds, length = _HEADER.unpack_from(block, position)
        position += _HEADER.size + length
        if position <= len(block):
            yield nanoseconds, block[position - length : position]


class _Formatter:
    def __init__(self, query: LogQuery, lines_to_skip: int) -> None:
        self._query = query
        self._lines_to_skip = lines_to_skip
        self._at_line_start = True

    def format(self, nanoseconds: int, data: bytes) -> bytes:
        if self._lines_to_skip:
            *skipped, data = data.split(b"\n", self._lines_to_skip)
            self._lines_to_skip -= len(skipped)
        if self._lines_to_skip or not data or nanoseconds < self._query.since_nanoseconds:
            return b""
        if not self._query.timestamps:
            return data
        seconds, fraction = divmod(nanoseconds, 10**9)
        stamp = b"%s.%09dZ " % (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)).encode(), fraction)
        first = stamp if self._at_line_start else b""
        self._at_line_start = data.endswith(b"\n")
        return first + data[:-1].replace(b"\n", b"\n" + stamp) + data[-1:]
