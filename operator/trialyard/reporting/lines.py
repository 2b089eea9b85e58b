"""A container's log stream, cut into lines that are each delivered once."""

import codecs
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

MAX_DRAWING_BYTES = 64 * 1024

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")
_LONGEST_STAMP = len("2006-01-02T15:04:05.999999999+07:00 ")
_UTC_STAMP = len("2006-01-02T15:04:05.999999999Z ")
_TO_SECONDS = len("2006-01-02T15:04:05")

_INVISIBLE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])?"
    r"|[\x00-\x07\x0b-\x1f\x7f\u200b\ufeff]"
)
_BACKSPACES = re.compile(r"(\x08+)")


class Line(NamedTuple):
    """What a terminal would show of one line, and the cursor just after it."""

    text: str
    time: str
    count: int  # type: ignore[assignment]  # hides tuple.count, which nothing needs


class LineReader:
    """Reads a log requested with `timestamps=true`, across any number of connections.

    The cursor is the latest timestamp read, and the number of lines read since it first appeared.
    Timestamps alone would not do: lines can share one, and stderr's can run behind stdout's.
    """

    def __init__(self, time: str | None = None, count: int = 0) -> None:
        self.skipped = 0
        self._time = time or ""
        self._count = count
        self.reconnect()

    @property
    def since(self) -> str | None:
        """The `sinceTime` with which to ask for the rest of the log."""
        return f"{self._time[:_TO_SECONDS]}Z" if self._time else None

    def reconnect(self) -> None:
        """Prepare for a new stream, which repeats some of what was read."""
        self._partial = _PartialLine()
        self._still_to_repeat = self._count
        self._reached_cursor = False
        # Whether this stream has shown that it goes back to the cursor. If not, the log was rotated.
        self.continues = not self._time

    def feed(self, chunk: bytes) -> list[Line]:
        *whole, rest = chunk.split(b"\n")
        if whole:
            self._partial.add(whole[0])
            whole[0] = self._partial.take()
        self._partial.add(rest)
        return [line for raw in whole if (line := self._read(raw)) is not None]

    def finish(self) -> list[Line]:
        """The last line, if the container ended without a newline."""
        line = self._read(self._partial.take())
        return [] if line is None else [line]

    def _read(self, raw: bytes) -> Line | None:
        # Text with no timestamp is the kubelet's own, or the tail of a line from before `since`.
        stamp = _STAMP.match(raw)
        if stamp is None or (time := _utc_time(stamp)) is None or not self._advance(time):
            return None
        drawing = _last_drawing(raw[stamp.end() :])
        if len(drawing) > MAX_DRAWING_BYTES:
            self.skipped += 1
            return None
        return Line(_shown(drawing), self._time, self._count)

    def _advance(self, time: str) -> bool:
        """Move the cursor over a line; false if the line was read before."""
        self.continues |= self._still_to_repeat > 0 and time <= self._time
        if time > self._time:
            self._time, self._count, self._still_to_repeat = time, 1, 0
            return True
        # A straggler from an earlier second is not sent again, so it must not be counted.
        counted = time[:_TO_SECONDS] == self._time[:_TO_SECONDS]
        if self._still_to_repeat:
            self._reached_cursor |= time == self._time
            self._still_to_repeat -= self._reached_cursor and counted
            return False
        self._count += counted
        return True


class _PartialLine:
    """The line being received, less what can no longer affect how it is read."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, piece: bytes) -> None:
        self._bytes += piece
        if len(self._bytes) > _LONGEST_STAMP + 3 * MAX_DRAWING_BYTES:
            self._shrink()

    def take(self) -> bytes:
        raw = bytes(self._bytes)
        self._bytes.clear()
        return raw

    def _shrink(self) -> None:
        raw = self.take()
        stamp = _STAMP.match(raw)
        head = stamp.group() if stamp else b"?"
        # One byte past the limit is enough to know that the drawing is too long.
        drawing = _last_drawing(raw[len(head) :])[: MAX_DRAWING_BYTES + 1]
        self._bytes += head + drawing + (b"\r" if raw.endswith(b"\r") else b"")


def file_lines(data: bytes) -> Iterator[str]:
    """The lines of a saved log, as `LineReader` would deliver them."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>` writes these
        data = data.decode("utf-16", "replace").encode()
    for raw in data.split(b"\n"):
        stamp = _STAMP.match(raw)
        drawing = _last_drawing(raw[stamp.end() :] if stamp else raw)
        if len(drawing) <= MAX_DRAWING_BYTES:
            yield _shown(drawing)


def _utc_time(stamp: re.Match[bytes]) -> str | None:
    """The timestamp in UTC with nine decimals, so that text order is time order."""
    if stamp.end() == _UTC_STAMP and stamp[3] == b"Z":
        return stamp[0][:-1].decode()
    seconds, fraction, zone = (part.decode() for part in stamp.groups(b""))
    if zone != "Z":
        try:
            seconds = datetime.fromisoformat(seconds + zone).astimezone(UTC).isoformat()[:_TO_SECONDS]
        except (ValueError, OverflowError):
            return None
    return f"{seconds}.{fraction:0<9}Z"


def _last_drawing(raw: bytes) -> bytes:
    return raw.rstrip(b"\r").rpartition(b"\r")[2]


def _shown(drawing: bytes) -> str:
    text = drawing.decode("utf-8", "replace")
    if text.isprintable():
        return text
    text = _INVISIBLE.sub("", text)
    return _apply_backspaces(text) if "\b" in text else text


def _apply_backspaces(text: str) -> str:
    # Backspaces only move the cursor, so those that nothing follows erase nothing.
    shown: list[str] = []
    for piece in _BACKSPACES.split(text.rstrip("\b")):
        if piece.startswith("\b"):
            del shown[-len(piece) :]
        else:
            shown += piece
    return "".join(shown)
