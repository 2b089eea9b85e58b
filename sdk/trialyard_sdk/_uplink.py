"""Carries reports to the operator from a background thread, and its answers back."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from time import monotonic

from trialyard_sdk._connection import Connection, Refused, Unavailable, backoff
from trialyard_sdk._errors import TrialError, warn
from trialyard_sdk._outbox import Outbox
from trialyard_sdk._protocol import (
    CONTINUE,
    LARGEST_BODY,
    LARGEST_REPORT,
    PAUSE,
    STOP,
    Answer,
    Assignment,
    read_answer,
    with_reports,
)

# Reports gather for this long, so a trial's last one leaves with the request for the next trial.
_LINGER_SECONDS = 0.02
# How often to ask whether what was heard has been stored.
_POLL_SECONDS = 3.0
_HURRIED_POLL_SECONDS = 0.05
# Training goes on after this long of failed requests, or this long of no answer at all.
_FAILING_SECONDS = 2.0
_SILENT_SECONDS = 10.0
_BATCH_BYTES = 2 * LARGEST_REPORT
_FINAL_BYTES = LARGEST_BODY - LARGEST_REPORT


class Line:
    """What is known of one turn's exchange. The uplink's lock guards it."""

    def __init__(self, assignment: Assignment, on_answer: Callable[[Answer], None]) -> None:
        self.identity = assignment.identity
        self.on_answer = on_answer
        self.outbox = Outbox()
        self.action = CONTINUE
        self.decide_at = assignment.decide_at
        self.refusal: Refused | None = None
        self.send_at = math.inf
        #: The report whose decision the program waits for.
        self.awaited: int | None = None
        #: The program waits for the outbox to shrink.
        self.hurried = False
        self.failures = 0
        self.failing_since = math.inf
        self.away = False


class Uplink:
    def __init__(self) -> None:
        self._connection = Connection()
        self._changed = threading.Condition(threading.Lock())
        self._line: Line | None = None
        threading.Thread(target=self._send_forever, name="trialyard-reports", daemon=True).start()

    def open(self, assignment: Assignment, on_answer: Callable[[Answer], None]) -> Line:
        line = Line(assignment, on_answer)
        with self._changed:
            self._line = line
        return line

    def next_seq(self, line: Line) -> int:
        with self._changed:
            return line.outbox.last + 1

    def send(
        self, line: Line, step: float, metrics: Mapping[str, float], checkpoint: str | None, decide: bool
    ) -> None:
        """Returns at once, unless a decision is due or the program outruns the operator."""
        with self._changed:
            outbox = line.outbox
            if outbox.full and not outbox.overflowing:
                self._hurry(line)
                self._wait_unless_away(line, lambda: not outbox.full)
                line.hurried = False
            outbox.add(step, metrics, checkpoint, essential=decide or checkpoint is not None)
            if decide:
                self._await_decision(line)
            elif not line.failures:
                self._send_by(line, monotonic() + _LINGER_SECONDS)
        if line.refusal and not line.refusal.superseded:
            raise TrialError(f"the operator at {self._connection.url} refused a report: {line.refusal}")

    def close(self, line: Line, patience: float) -> list[bytes]:
        """The reports that must go with the turn's end. Waits only while one request cannot hold them."""
        with self._changed:
            outbox, deadline = line.outbox, monotonic() + patience
            outbox.seal()
            while outbox.size > _FINAL_BYTES and line.action != STOP and monotonic() < deadline:
                if not line.hurried:
                    self._hurry(line)
                self._changed.wait(_POLL_SECONDS)
            self._line = None
            return [] if line.refusal else outbox.after(outbox.stored, _FINAL_BYTES)

    def _hurry(self, line: Line) -> None:
        line.hurried = True
        self._send_by(line, 0)

    def _send_by(self, line: Line, when: float) -> None:
        if when < line.send_at:
            line.send_at = when
            self._changed.notify_all()

    def _await_decision(self, line: Line) -> None:
        line.awaited = line.outbox.last
        self._send_by(line, 0)
        self._wait_unless_away(line, lambda: line.awaited is None)
        if line.awaited is not None:
            # The operator's next answer says where to ask again.
            line.awaited = line.decide_at = None

    def _wait_unless_away(self, line: Line, done: Callable[[], bool]) -> None:
        silent_at = monotonic() + _SILENT_SECONDS
        while not (done() or line.away or line.action == STOP):
            remaining = min(silent_at, line.failing_since + _FAILING_SECONDS) - monotonic()
            if remaining > 0:
                self._changed.wait(remaining)
            else:
                line.away = True
                warn(f"no answer from the operator at {self._connection.url}; training goes on")

    def _send_forever(self) -> None:
        while True:
            with self._changed:
                line = self._wait_until_due()
                line.send_at = math.inf
                reports = line.outbox.after(line.outbox.heard, _BATCH_BYTES)
                end, last = line.outbox.heard + len(reports), line.outbox.last
                waiting = end == line.awaited or (line.hurried and end == last)
            body = with_reports({**line.identity, "waiting": waiting}, reports)
            outcome: Answer | Exception
            try:
                outcome = read_answer(self._connection.post("/v1/report", body))
                line.on_answer(outcome)
            except (Unavailable, Refused, KeyError) as error:
                outcome = error
            with self._changed:
                if isinstance(outcome, Answer):
                    _apply(line, outcome, end, last, waiting)
                elif isinstance(outcome, Refused):
                    line.refusal, line.action = outcome, STOP
                else:
                    _retry_later(line)
                self._changed.notify_all()

    def _wait_until_due(self) -> Line:
        while True:
            line = self._line
            if line is None or line.action == STOP or line.send_at == math.inf:
                self._changed.wait()
            elif (remaining := line.send_at - monotonic()) > 0:
                self._changed.wait(remaining)
            else:
                return line


def _retry_later(line: Line) -> None:
    now = monotonic()
    line.failing_since = min(line.failing_since, now)
    line.send_at = now + backoff(line.failures)
    line.failures += 1


def _apply(line: Line, answer: Answer, sent_up_to: int, backlog_up_to: int, waiting: bool) -> None:
    outbox, heard_before = line.outbox, line.outbox.heard
    outbox.acknowledge(answer.heard, answer.stored)
    if answer.action in (PAUSE, STOP):
        line.action = answer.action
    if outbox.heard == heard_before < sent_up_to:
        _retry_later(line)
        return
    line.failures, line.failing_since, line.away = 0, math.inf, False
    line.decide_at = answer.decide_at
    if waiting and line.awaited == sent_up_to == outbox.heard:
        line.awaited = None
    if line.awaited is not None or outbox.heard < backlog_up_to:
        delay = 0.0
    elif outbox.heard < outbox.last:
        delay = _LINGER_SECONDS
    elif outbox.stored < outbox.last:
        delay = _HURRIED_POLL_SECONDS if line.hurried else _POLL_SECONDS
    else:
        return
    line.send_at = min(line.send_at, monotonic() + delay)
