"""Picks one trial's output from a pod's log, and keeps a log from steering the terminal."""

import codecs
import re

from trialyard.api.names import SDK_MARKER
from trialyard.api.times import epoch

_TURN = re.compile(rb"trialyard-sdk: (?:begin|end) (\S+)(?: attempt \d+)?\r?\n")
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) ")
_LONGEST_HELD = 64 * 1024
# Colours, clearing a line and redrawing it are what progress bars need; any other control is spelled out.
_CONTROL = re.compile(r"(\x1b\[[0-9;]*[mK])|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(\[[0-9;]{0,64})?$")


class OwnOutput:
    """Reads a log that has timestamps. A warm pod's holds many trials, between the SDK's marks.

    Before the first mark, a line is the trial's if it was written after `since`.
    """

    def __init__(self, trial: str, since: float | None) -> None:
        self._trial = trial.encode()
        self._since = since
        self._own: bool | None = None if since else True
        self._partial = b""
        self._mid_line = False

    def feed(self, chunk: bytes) -> bytes:
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        kept = b"".join(self._take(line + b"\n") for line in lines)
        return kept + self.finish() if len(self._partial) > _LONGEST_HELD else kept

    def finish(self) -> bytes:
        rest, self._partial = self._partial, b""
        return self._take(rest) if rest else b""

    def _take(self, line: bytes) -> bytes:
        stamp = None if self._mid_line else _STAMP.match(line)
        self._mid_line = not line.endswith(b"\n")
        if stamp:
            line = line[stamp.end() :]
            if self._own is None and epoch(stamp[1].decode()) >= (self._since or 0):
                self._own = True
        mark = _TURN.search(line)
        if not mark:
            return line if self._own and not line.startswith(SDK_MARKER.encode()) else b""
        # A mark follows on the same line where the program's last one was not ended.
        before = line[: mark.start()] + b"\n" if self._own and mark.start() else b""
        # What follows its closing mark is still the trial's, such as a traceback, until another begins.
        self._own = mark[1] == self._trial
        return before


class TerminalText:
    """Decodes a log for a terminal, chunk by chunk."""

    def __init__(self, *, colour: bool) -> None:
        self._colour = colour
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, chunk: bytes) -> str:
        text = self._held + self._decoder.decode(chunk)
        cut = found.start() if (found := _UNFINISHED_ESCAPE.search(text)) else len(text)
        self._held = text[cut:]
        return _CONTROL.sub(self._replacement, text[:cut])

    def _replacement(self, found: re.Match[str]) -> str:
        if found[1]:
            return found[1] if self._colour or found[1].endswith("K") else ""
        return found[0].encode("unicode_escape").decode()
