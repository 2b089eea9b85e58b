"""The reports of one turn that the operator has not stored yet. No I/O, no locks."""

from __future__ import annotations

from collections.abc import Mapping

from trialyard_sdk._protocol import encode_report, with_continue

CAPACITY = 16 << 20


class ReportBuffer:
    def __init__(self, capacity: int = CAPACITY) -> None:
        self.heard = 0
        self.stored = 0
        #: Bytes held, with a comma for each report.
        self.size = 0
        #: Reports left out for lack of room.
        self.left_out = 0
        self._capacity = capacity
        self._reports: list[bytes] = []
        self._held_back: tuple[float, Mapping[str, float]] | None = None

    @property
    def last(self) -> int:
        return self.stored + len(self._reports)

    @property
    def full(self) -> bool:
        return self.size >= self._capacity

    @property
    def overflowing(self) -> bool:
        return self._held_back is not None

    def add(
        self,
        step: float,
        metrics: Mapping[str, float],
        checkpoint: str | None,
        essential: bool,
        save_seconds: float | None = None,
    ) -> None:
        """When full, only essential reports and the latest are kept. Those left out get no number."""
        if self._held_back is not None:
            self._held_back = None
            self.left_out += 1
        if self.full and not essential:
            self._held_back = (step, metrics)
            return
        report = encode_report(self.last + 1, step, metrics, checkpoint, save_seconds)
        self._reports.append(report)
        self.size += len(report) + 1

    def close(self) -> None:
        """No more reports come, so the one held back is the trial's last."""
        if self._held_back is not None:
            (step, metrics), self._held_back = self._held_back, None
            self.add(step, metrics, None, essential=True)

    def after(self, seq: int, limit: int) -> list[bytes]:
        """The reports that follow `seq`, as many as fit in `limit` bytes."""
        start = end = seq - self.stored
        while end < len(self._reports):
            limit -= len(self._reports[end]) + 1
            if limit < 0:
                break
            end += 1
        return self._reports[start:end]

    def note_continue(self, seq: int) -> None:
        if seq > self.stored:
            index = seq - self.stored - 1
            report = with_continue(self._reports[index])
            self.size += len(report) - len(self._reports[index])
            self._reports[index] = report

    def acknowledge(self, heard: int, stored: int) -> None:
        count = max(0, min(stored, self.last) - self.stored)
        self.size -= sum(map(len, self._reports[:count])) + count
        del self._reports[:count]
        self.stored += count
        # A restarted operator has heard only what it had stored.
        self.heard = max(self.stored, min(heard, self.last))
