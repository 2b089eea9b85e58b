"""The scalars of a TensorBoard event file.

Six fields of three messages are needed. The `tensorboard` package would take a hundred times the memory.
"""

import os
import struct
from collections.abc import Collection, Iterator
from typing import BinaryIO

from trialyard.sidecar.rows import Row

# A record is its length and that one's checksum, an Event, and the Event's checksum.
_HEAD, _FOOT = 12, 4
# A larger one is a graph or a picture.
_LARGEST_EVENT = 1 << 20
_EVENT_STEP, _EVENT_SUMMARY, _SUMMARY_VALUE = 2, 5, 1
_VALUE_TAG, _VALUE_NUMBER, _VALUE_TENSOR = 1, 2, 8
_TENSOR_TYPE, _TENSOR_CONTENT = 1, 4
# By a tensor's type, float or double: its format, and the field that lists such numbers.
_TENSOR_TYPES: dict[int | bytes, tuple[str, int]] = {1: ("<f", 5), 2: ("<d", 6)}


class EventFile:
    """`run` is its folder under the source, such as `validation`."""

    def __init__(self, run: str, wanted: Collection[str]) -> None:
        self._run, self._wanted = run, wanted
        self._offset = 0
        self._step, self._row = 0, Row()

    def read(self, file: BinaryIO, last: bool) -> Iterator[Row]:
        """A step's scalars come one by one, so its row is held until the next step or a quiet moment."""
        before, size = self._offset, os.fstat(file.fileno()).st_size
        while len(head := os.pread(file.fileno(), _HEAD, self._offset)) == _HEAD:
            length = int.from_bytes(head[:8], "little")
            if self._offset + _HEAD + length + _FOOT > size:
                break
            event = os.pread(file.fileno(), length, self._offset + _HEAD) if length <= _LARGEST_EVENT else b""
            self._offset += _HEAD + length + _FOOT
            for step, tag, value in _scalars(event):
                if step != self._step or self._name(tag) in self._row:
                    yield from self._take_row()
                self._step, self._row[self._name(tag)] = step, value
        if last or self._offset == before:
            yield from self._take_row()

    def _take_row(self) -> Iterator[Row]:
        row, self._row = self._row, {}
        if row:
            yield row | {"step": self._step}

    def _name(self, tag: str) -> str:
        """Keras gives `train/` and `validation/` the same tags, and a bare name never means the first."""
        whole = f"/{self._run}/{tag}"
        named = next(
            (
                name
                for name in self._wanted
                if name != tag and whole.endswith(f"/{name}") and name.endswith(f"/{tag}")
            ),
            None,
        )
        folder = os.path.basename(self._run)
        return named or (f"{folder}/{tag}" if folder in ("train", "training") else tag)


def _scalars(event: bytes) -> Iterator[tuple[int, str, float]]:
    fields = dict(_fields(event))
    step, summary = fields.get(_EVENT_STEP, 0), fields.get(_EVENT_SUMMARY, b"")
    for number, message in _fields(summary):
        value = dict(_fields(message)) if number == _SUMMARY_VALUE else {}
        tensor = dict(_fields(value.get(_VALUE_TENSOR, b"")))
        form, listed = _TENSOR_TYPES.get(tensor.get(_TENSOR_TYPE, 1), ("", 0))
        match (
            value.get(_VALUE_TAG),
            value.get(_VALUE_NUMBER) or tensor.get(_TENSOR_CONTENT) or tensor.get(listed),
            step,
        ):
            case bytes(tag), bytes(data), int(at) if form and len(data) == struct.calcsize(form):
                (found,) = struct.unpack(form, data)
                # A float holds seven digits, and 0.9 is to stay 0.9.
                yield at, tag.decode(errors="replace"), float(f"{found:.7g}") if form == "<f" else found


def _fields(message: bytes | int) -> Iterator[tuple[int, int | bytes]]:
    """Protobuf's wire format: each field's number, and a whole number or bytes."""
    at = 0
    while isinstance(message, bytes) and at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            number, at = _varint(message, at)
            yield key >> 3, number
        else:
            length, at = _varint(message, at) if key & 7 == 2 else (8 if key & 7 == 1 else 4, at)
            yield key >> 3, message[at : at + length]
            at += length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return number, at + count + 1
    return number, len(data)
