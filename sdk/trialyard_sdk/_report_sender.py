"""Carries reports to the operator from a background thread, and its answers back."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from time import monotonic

from trialyard_sdk._connection import Connection, Refused, Unavailable, backoff
from trialyard_sdk._errors import TrialError, warn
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
from trialyard_sdk._report_buffer import ReportBuffer

# Reports gather for this long, so a trial's last one leaves with the request for the next trial.
_BATCH_SECONDS = 0.02
# How often to ask whether what was heard has been stored.
_POLL_SECONDS = 3.0
_HURRIED_POLL_SECONDS = 0.05
# Training goes on after this long of failed requests, or this long of no answer at all.
_FAILING_SECONDS = 2.0
_SILENT_SECONDS = 10.0
_BATCH_BYTES = 2 * LARGEST_REPORT
_FINAL_BYTES = LARGEST_BODY - LARGEST_REPORT


class Delivery:
    """What is known of one turn's exchange. The sender's lock guards it."""

    def __init__(self, assignment: Assignment, on_answer: Callable[[Answer], None]) -> None:
        self.identity = assignment.identity
        self.on_answer = on_answer
        self.buffer = ReportBuffer()
        self.action = CONTINUE
        self.decide_at = assignment.decide_at
        self.refusal: Refused | None = None
        self.send_at = math.inf
        #: The report whose decision the program waits for.
        self.awaited: int | None = None
        #: The program waits for the buffer to shrink.
        self.hurried = False
        self.failures = 0
        self.failing_since = math.inf
        self.away = False


class ReportSender:
    def __init__(self) -> None:
        self._connection = Connection()
        self._changed = threading.Condition(threading.Lock())
        self._delivery: Delivery | None = None
        threading.Thread(target=self._send_forever, name="trialyard-reports", daemon=True).start()

    def open(self, assignment: Assignment, on_answer: Callable[[Answer], None]) -> Delivery:
        delivery = Delivery(assignment, on_answer)
        with self._changed:
            self._delivery = delivery
        return delivery

    def next_seq(self, delivery: Delivery) -> int:
        with self._changed:
            return delivery.buffer.last + 1

    def send(
        self,
        delivery: Delivery,
        step: float,
        metrics: Mapping[str, float],
        checkpoint: str | None,
        decide: bool,
    ) -> None:
        """Returns at once, unless a decision is due or the program outruns the operator."""
        with self._changed:
            buffer = delivery.buffer
            if buffer.full and not buffer.overflowing:
                self._hurry(delivery)
                self._wait_unless_away(delivery, lambda: not buffer.full)
                delivery.hurried = False
            buffer.add(step, metrics, checkpoint, essential=decide or checkpoint is not None)
            if decide:
                self._await_decision(delivery)
            elif not delivery.failures:
                self._send_by(delivery, monotonic() + _BATCH_SECONDS)
        if delivery.refusal and not delivery.refusal.superseded:
            raise TrialError(f"the operator at {self._connection.url} refused a report: {delivery.refusal}")

    def close(self, delivery: Delivery, timeout: float) -> list[bytes]:
        """The reports that must go with the turn's end. Waits only while one request cannot hold them."""
        with self._changed:
            buffer, deadline = delivery.buffer, monotonic() + timeout
            buffer.close()
            while buffer.size > _FINAL_BYTES and delivery.action != STOP and monotonic() < deadline:
                if not delivery.hurried:
                    self._hurry(delivery)
                self._changed.wait(_POLL_SECONDS)
            self._delivery = None
            return [] if delivery.refusal else buffer.after(buffer.stored, _FINAL_BYTES)

    def _hurry(self, delivery: Delivery) -> None:
        delivery.hurried = True
        self._send_by(delivery, 0)

    def _send_by(self, delivery: Delivery, when: float) -> None:
        if when < delivery.send_at:
            delivery.send_at = when
            self._changed.notify_all()

    def _await_decision(self, delivery: Delivery) -> None:
        delivery.awaited = delivery.buffer.last
        self._send_by(delivery, 0)
        self._wait_unless_away(delivery, lambda: delivery.awaited is None)
        if delivery.awaited is not None:
            # The operator's next answer says where to ask again.
            delivery.awaited = delivery.decide_at = None

    def _wait_unless_away(self, delivery: Delivery, done: Callable[[], bool]) -> None:
        silent_at = monotonic() + _SILENT_SECONDS
        while not (done() or delivery.away or delivery.action == STOP):
            remaining = min(silent_at, delivery.failing_since + _FAILING_SECONDS) - monotonic()
            if remaining > 0:
                self._changed.wait(remaining)
            else:
                delivery.away = True
                warn(f"no answer from the operator at {self._connection.url}; training goes on")

    def _send_forever(self) -> None:
        while True:
            with self._changed:
                delivery = self._wait_until_due()
                delivery.send_at = math.inf
                reports = delivery.buffer.after(delivery.buffer.heard, _BATCH_BYTES)
                end, last = delivery.buffer.heard + len(reports), delivery.buffer.last
                waiting = end == delivery.awaited or (delivery.hurried and end == last)
            body = with_reports({**delivery.identity, "waiting": waiting}, reports)
            outcome: Answer | Exception
            try:
                outcome = read_answer(self._connection.post("/v1/report", body))
                delivery.on_answer(outcome)
            except (Unavailable, Refused, KeyError) as error:
                outcome = error
            with self._changed:
                if isinstance(outcome, Answer):
                    _apply(delivery, outcome, end, last, waiting)
                elif isinstance(outcome, Refused):
                    delivery.refusal, delivery.action = outcome, STOP
                else:
                    _retry_later(delivery)
                self._changed.notify_all()

    def _wait_until_due(self) -> Delivery:
        while True:
            delivery = self._delivery
            if delivery is None or delivery.action == STOP or delivery.send_at == math.inf:
                self._changed.wait()
            elif (remaining := delivery.send_at - monotonic()) > 0:
                self._changed.wait(remaining)
            else:
                return delivery


def _retry_later(delivery: Delivery) -> None:
    now = monotonic()
    delivery.failing_since = min(delivery.failing_since, now)
    delivery.send_at = now + backoff(delivery.failures)
    delivery.failures += 1


def _apply(delivery: Delivery, answer: Answer, sent_up_to: int, backlog_up_to: int, waiting: bool) -> None:
    buffer, heard_before = delivery.buffer, delivery.buffer.heard
    buffer.acknowledge(answer.heard, answer.stored)
    if answer.action in (PAUSE, STOP):
        delivery.action = answer.action
    if buffer.heard == heard_before < sent_up_to:
        _retry_later(delivery)
        return
    delivery.failures, delivery.failing_since, delivery.away = 0, math.inf, False
    delivery.decide_at = answer.decide_at
    if waiting and delivery.awaited == sent_up_to == buffer.heard:
        delivery.awaited = None
    if delivery.awaited is not None or buffer.heard < backlog_up_to:
        delay = 0.0
    elif buffer.heard < buffer.last:
        delay = _BATCH_SECONDS
    elif buffer.stored < buffer.last:
        delay = _HURRIED_POLL_SECONDS if delivery.hurried else _POLL_SECONDS
    else:
        return
    delivery.send_at = min(delivery.send_at, monotonic() + delay)
