"""Sends reports to the operator: from a background thread, or from the program's if it waits anyway."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from time import monotonic

from trialyard_sdk._connection import Connection, Refused, Unavailable
from trialyard_sdk._delivery import BATCH_SECONDS, POLL_SECONDS, Delivery
from trialyard_sdk._errors import TrialError, warn
from trialyard_sdk._protocol import LARGEST_BODY, LARGEST_REPORT, STOP, Answer, Assignment, Json, read_answer
from trialyard_sdk._report_buffer import ReportBuffer

# Training goes on after this long of failed requests, or this long of no answer at all.
_FAILING_SECONDS = 2.0
_SILENT_SECONDS = 10.0
_FINAL_BYTES = LARGEST_BODY - LARGEST_REPORT


class ReportSender:
    """Its lock guards the open delivery."""

    def __init__(self) -> None:
        self._connection = Connection()
        self._lock = threading.Lock()
        self._due, self._answered = threading.Condition(self._lock), threading.Condition(self._lock)
        self._delivery: Delivery | None = None
        self._on_answer: Callable[[Answer], None] = lambda answer: None
        self._connection_in_use = False
        #: When the background thread will next look at the delivery, unless it is woken.
        self._wakes_at = math.inf
        threading.Thread(target=self._send_forever, name="trialyard-reports", daemon=True).start()

    def open(self, assignment: Assignment, on_answer: Callable[[Answer], None]) -> Delivery:
        delivery = Delivery(assignment, ReportBuffer())
        with self._lock:
            self._delivery, self._on_answer = delivery, on_answer
        return delivery

    def next_seq(self, delivery: Delivery) -> int:
        with self._lock:
            return delivery.buffer.last + 1

    def send(
        self,
        delivery: Delivery,
        step: float,
        metrics: Mapping[str, float],
        checkpoint: str | None,
        decide: bool,
        save_seconds: float | None = None,
    ) -> None:
        """Returns at once, unless a decision is due or the program outruns the operator."""
        with self._lock:
            buffer = delivery.buffer
            if buffer.full and not buffer.overflowing:
                delivery.draining = True
                self._send_by(delivery, 0)
                self._wait_unless_away(delivery, lambda: not buffer.full, monotonic() + _SILENT_SECONDS)
                delivery.draining = False
            buffer.add(step, metrics, checkpoint, decide or checkpoint is not None, save_seconds)
            if decide:
                self._await_decision(delivery)
            elif not delivery.failures:
                self._send_by(delivery, monotonic() + BATCH_SECONDS)
        if delivery.refusal and not delivery.refusal.superseded:
            raise TrialError(f"the operator at {self._connection.url} refused a report: {delivery.refusal}")

    def close(self, delivery: Delivery, timeout: float) -> list[bytes]:
        """The reports that must go with the turn's end. Waits only while one request cannot hold them."""
        with self._lock:
            buffer, deadline = delivery.buffer, monotonic() + timeout
            buffer.close()
            while buffer.size > _FINAL_BYTES and delivery.action != STOP and monotonic() < deadline:
                if not delivery.draining:
                    delivery.draining = True
                    self._send_by(delivery, 0)
                self._answered.wait(POLL_SECONDS)
            self._delivery = None
            return [] if delivery.refusal else buffer.after(buffer.stored, _FINAL_BYTES)

    def _send_by(self, delivery: Delivery, when: float) -> None:
        delivery.send_at = min(delivery.send_at, when)
        if delivery.send_at < self._wakes_at:
            self._wakes_at = delivery.send_at
            self._due.notify()

    def _await_decision(self, delivery: Delivery) -> None:
        silent_at = monotonic() + _SILENT_SECONDS
        delivery.awaited = delivery.buffer.last
        # Asking from this thread saves waking two. Connecting can hang, so it is left to the other one.
        try:
            if self._connection.is_open and not (self._connection_in_use or delivery.away):
                self._exchange(delivery, lambda path, body: self._connection.ask(path, body, _SILENT_SECONDS))
        finally:
            self._send_by(delivery, math.inf if delivery.awaited is None else 0)
        self._wait_unless_away(delivery, lambda: delivery.awaited is None, silent_at)
        if delivery.awaited is not None:
            # The operator's next answer says where to ask again.
            delivery.awaited = delivery.decide_at = None

    def _wait_unless_away(self, delivery: Delivery, done: Callable[[], bool], silent_at: float) -> None:
        while not (done() or delivery.away or delivery.action == STOP):
            remaining = min(silent_at, delivery.failing_since + _FAILING_SECONDS) - monotonic()
            if remaining > 0:
                self._answered.wait(remaining)
            else:
                delivery.away = True
                warn(f"no answer from the operator at {self._connection.url}; training goes on")

    def _send_forever(self) -> None:
        with self._lock:
            while True:
                delivery = self._delivery
                if delivery is None or delivery.action == STOP or self._connection_in_use:
                    self._wakes_at = math.inf
                else:
                    self._wakes_at = delivery.send_at
                remaining = self._wakes_at - monotonic()
                if delivery and remaining <= 0:
                    self._exchange(delivery, self._connection.post)
                    self._answered.notify_all()
                else:
                    self._due.wait(None if remaining == math.inf else remaining)

    def _exchange(self, delivery: Delivery, post: Callable[[str, bytes], Json]) -> None:
        """One request, during which the lock is let go."""
        batch, on_answer = delivery.next_batch(), self._on_answer
        self._connection_in_use = True
        try:
            self._lock.release()
            try:
                answer = read_answer(post("/v1/report", batch.body))
            finally:
                self._lock.acquire()
                self._connection_in_use = False
        except Refused as refusal:
            delivery.refused(refusal)
        except (Unavailable, KeyError):
            delivery.failed(monotonic())
        else:
            delivery.answered(batch, answer, monotonic())
            on_answer(answer)
