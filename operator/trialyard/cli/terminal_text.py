"""Keeps a log from steering the terminal."""

import codecs
import re

# Colours, clearing a line and redrawing it are what progress bars need; any other control is spelled out.
_CONTROL = re.compile(r"(\x1b\[[0-9;]*[mK])|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(\[[0-9;]{0,64})?$")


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
