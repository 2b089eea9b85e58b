"""How far one turn's reports have got, what to send next, and when. No I/O, no locks, no clock."""

from __future__ import annotations

import math
from typing import NamedTuple

from trialyard_sdk._connection import Refused, backoff
from trialyard_sdk._protocol import CONTINUE, LARGEST_REPORT, PAUSE, STOP, Answer, Assignment, with_reports
from trialyard_sdk._report_buffer import ReportBuffer

# Reports gather for this long, so a trial's last one leaves with the request for the next trial.
BATCH_SECONDS = 0.02
# How often to ask whether what was heard has been stored.
POLL_SECONDS = 3.0
_DRAINING_POLL_SECONDS = 0.05
_BATCH_BYTES = 2 * LARGEST_REPORT


class Batch(NamedTuple):
    body: bytes
    #: The number of its last report.
    end: int
    #: The number of the last report that had been made, which is later if they did not all fit.
    made: int
    waiting: bool


class Delivery:
    def __init__(self, assignment: Assignment, buffer: ReportBuffer) -> None:
        self._identity = assignment.identity
        self.buffer = buffer
        self.action = CONTINUE
        self.decide_at = assignment.decide_at
        self.refusal: Refused | None = None
        self.send_at = math.inf
        #: The report whose decision the program waits for.
        self.awaited: int | None = None
        #: The program waits for the buffer to shrink.
        self.draining = False
        self.failures = 0
        self.failing_since = math.inf
        #: The program has given up waiting, until the operator answers again.
        self.away = False

    def next_batch(self) -> Batch:
        buffer, self.send_at = self.buffer, math.inf
        reports = buffer.after(buffer.heard, _BATCH_BYTES)
        end = buffer.heard + len(reports)
        waiting = end == self.awaited or (self.draining and end == buffer.last)
        # With no room left to keep verdicts in, the operator must store before it answers.
        keeps_verdicts = not (buffer.full or self.draining)
        fields = {**self._identity, "waiting": waiting, "keepsVerdicts": keeps_verdicts}
        return Batch(with_reports(fields, reports), end, buffer.last, waiting)

    def answered(self, batch: Batch, answer: Answer, now: float) -> None:
        buffer, heard_before = self.buffer, self.buffer.heard
        buffer.acknowledge(answer.heard, answer.stored)
        if answer.action in (PAUSE, STOP):
            self.action = answer.action
        if buffer.heard == heard_before < batch.end:
            self.failed(now)
            return
        self.failures, self.failing_since, self.away = 0, math.inf, False
        self.decide_at = answer.decide_at
        if batch.waiting and batch.end == buffer.heard:
            if answer.action == CONTINUE:
                buffer.note_continue(batch.end)
            if self.awaited == batch.end:
                self.awaited = None
        self.send_at = min(self.send_at, now + self._delay_after(batch))

    def refused(self, refusal: Refused) -> None:
        self.refusal, self.action = refusal, STOP

    def failed(self, now: float) -> None:
        self.failing_since = min(self.failing_since, now)
        self.send_at = now + backoff(self.failures)
        self.failures += 1

    def _delay_after(self, batch: Batch) -> float:
        buffer = self.buffer
        if self.awaited is not None or buffer.heard < batch.made:
            return 0
        if buffer.heard < buffer.last:
            return BATCH_SECONDS
        if buffer.stored < buffer.last:
            return _DRAINING_POLL_SECONDS if self.draining else POLL_SECONDS
        return math.inf
