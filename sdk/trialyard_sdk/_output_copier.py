"""A process of its own that copies a trial's output to the pod's log and to the trial's file.

A thread could not do it: it would die with a crashing program, and the last lines with it.
It runs as a bare script and imports next to nothing, so that it starts in milliseconds.
"""

from __future__ import annotations

import marshal
import os
import select

OUTPUT, POD_LOG, ORDERS, REPLIES = 0, 1, 3, 4
# More than a pipe holds, so that one read empties it.
_CHUNK = 1 << 20
_TAIL_BYTES = 2048


def _write(descriptor: int, data: bytes) -> int:
    """Returns an errno, or 0. A full volume must not stop the pod's log, nor the reverse."""
    try:
        while data:
            select.select([], [descriptor], [])
            data = data[os.write(descriptor, data) :]
    except OSError as error:
        return error.errno or 0
    return 0


class OutputCopier:
    def __init__(self) -> None:
        self.file: int | None = None
        self.tail = b""

    def copy(self) -> bool:
        data = os.read(OUTPUT, _CHUNK)
        _write(POD_LOG, data)
        if self.file is not None:
            _write(self.file, data)
        self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        return bool(data)

    def switch(self, banner: str, path: str | None) -> tuple[int, bytes]:
        """Prints `banner` on a line of its own. Returns the errno of opening `path`, and the tail so far."""
        if not banner:
            return 0, b""  # The program only wants to know that its output has been copied.
        tail, self.tail = self.tail, b""
        line_break = b"\n" if tail and not tail.endswith(b"\n") else b""
        _write(POD_LOG, line_break + banner.encode() + b"\n")
        file, self.file = self.file, None
        try:
            if file is not None:
                _write(file, line_break)
                os.close(file)
            if path:
                self.file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        except OSError as error:
            return error.errno or 0, tail
        return 0, tail


def main() -> None:
    copier, sources = OutputCopier(), [OUTPUT, ORDERS]
    while True:
        ready = select.select(sources, [], [])[0]
        # Output first: what was printed before an order belongs before it.
        if select.select([OUTPUT], [], [], 0)[0] and not copier.copy():
            return
        if ORDERS in ready:
            order = os.read(ORDERS, _CHUNK)
            if order:
                _write(REPLIES, marshal.dumps(copier.switch(*marshal.loads(order))))
            else:
                sources.remove(ORDERS)


if __name__ == "__main__":
    main()
