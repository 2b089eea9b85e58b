"""Every file of a source, as lines for the operator."""

import glob
import json
import os
from collections.abc import Iterator, Sequence
from itertools import islice

from trialyard.sidecar.event_files import EventFile
from trialyard.sidecar.rows import PROBLEM, ROW, Row
from trialyard.sidecar.text_files import TextFile

_MOST_OTHER_METRICS, _MOST_NAMES = 48, 200


class Source:
    """`kind` is file, text or tensorboard. The job needs `metrics`, and a step has one of `steps`."""

    def __init__(self, kind: str, path: str, metrics: Sequence[str], steps: Sequence[str]) -> None:
        self._kind, self._path, self._metrics, self._steps = kind, path, metrics, steps
        self._files: dict[str, TextFile | EventFile] = {}
        self._names: set[str] = set()
        self._problems: set[str] = set()

    def read(self, last: bool) -> Iterator[str]:
        """What is new since the last call."""
        pattern = "*".join(map(glob.escape, self._path.split("*")))
        if self._kind == "tensorboard":
            pattern = os.path.join(pattern, "**", "*tfevents*")
        for path in sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True))):
            try:
                with open(path, "rb") as file:
                    for record in self._reader(path).read(file, last):
                        yield from [record] if isinstance(record, str) else self._line(record)
            except FileNotFoundError:
                continue  # It is being replaced.
            except OSError as error:
                if path not in self._problems:
                    self._problems.add(path)
                    yield f"{PROBLEM}{path} cannot be read: {error.strerror}"
        if last and not self._files and not self._problems:
            yield f"{PROBLEM}the program wrote nothing to {self._path}"

    def _reader(self, path: str) -> TextFile | EventFile:
        if path not in self._files:
            run = os.path.relpath(os.path.dirname(path) or ".", self._path)
            self._files[path] = (
                EventFile(run, self._metrics)
                if self._kind == "tensorboard"
                else TextFile(path, self._metrics, as_text=self._kind == "text")
            )
        return self._files[path]

    def _line(self, row: Row) -> Iterator[str]:
        """The kubelet keeps only so much of a log, so other rows go in only to show a new name."""
        is_news = len(self._names) < _MOST_NAMES and not self._names.issuperset(row)
        if is_news:
            self._names.update(row)
        if is_news or any(name in row for name in self._metrics):
            needed = {name: row[name] for name in row if name in self._metrics or name.lower() in self._steps}
            yield ROW + json.dumps(
                needed | dict(islice(row.items(), _MOST_OTHER_METRICS)), ensure_ascii=False
            )
