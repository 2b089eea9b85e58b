"""A file of lines, read once each, although it grows in pieces and may be written anew."""

import os
from array import array
from collections.abc import Collection, Iterator
from typing import BinaryIO

from trialyard.sidecar.rows import CsvRows, Row, json_row

_LONGEST_LINE = 1 << 20
# So much of its start, and of what was read last, must be as it was for a file to have only grown.
_COMPARED = 1024


class TextFile:
    def __init__(self, name: str, wanted: Collection[str], as_text: bool) -> None:
        self._wanted, self._as_text = wanted, as_text
        self._is_csv = name.lower().endswith((".csv", ".tsv"))
        # A hash of each record that was given. One that is written again in its old place is not news.
        self._given = array("q")
        self._start_over()

    def _start_over(self) -> None:
        self._offset = self._place = 0
        self._ends = (b"", b"")
        self._csv = CsvRows(self._wanted)

    def read(self, file: BinaryIO, last: bool) -> Iterator[Row | str]:
        if self._ends_of(file) != self._ends:
            self._start_over()
        file.seek(self._offset)
        while raw := file.readline(_LONGEST_LINE):
            whole = raw.endswith(b"\n") or len(raw) == _LONGEST_LINE
            lines = raw.decode("utf-8-sig", "replace").rstrip("\r\n").split("\r")
            # An object's closing brace ends it as well as a newline does.
            if not (whole or last or (not self._is_csv and json_row(lines[-1]))):
                break
            # In a table a CR ends a row. Elsewhere it redraws the line.
            for record in filter(None, map(self._record, lines if self._is_csv else lines[-1:])):
                yield from self._if_new(record)
                self._place += whole
            if not whole:
                break
            self._offset += len(raw)
        self._ends = self._ends_of(file)

    def _record(self, line: str) -> Row | str | None:
        if self._as_text:
            return line
        if self._is_csv:
            return self._csv.read(line)
        row = json_row(line)
        return line if row is None else row

    def _if_new(self, record: Row | str) -> Iterator[Row | str]:
        key = hash(record if isinstance(record, str) else repr(sorted(record.items())))
        if self._place >= len(self._given) or self._given[self._place] != key:
            self._given[self._place :] = array("q", [key])
            yield record

    def _ends_of(self, file: BinaryIO) -> tuple[bytes, bytes]:
        size = min(self._offset, _COMPARED)
        return os.pread(file.fileno(), size, 0), os.pread(file.fileno(), size, self._offset - size)
