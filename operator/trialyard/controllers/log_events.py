"""Turns the bytes of one attempt's log into events."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice

from trialyard.api.names import SDK_MARKER
from trialyard.api.times import epoch
from trialyard.controllers.cpu_share import CpuShare
from trialyard.controllers.store import Store
from trialyard.model import history
from trialyard.model.events import Event
from trialyard.model.log_reports import (
    QUIET_SECONDS,
    LogDoubted,
    LogEnded,
    LogMeasured,
    LogRead,
    LogReported,
    ReportsMissing,
)
from trialyard.model.reports import ReportsSkipped
from trialyard.model.trial import Report, Trial
from trialyard.reporting.lines import Line, LineReader
from trialyard.reporting.parser import LogReport, ReportParser

TAIL_LINES, _TAIL_LINE_LENGTH, _TAIL_LENGTH = 20, 400, 2048
_LONG_LINE = 300
_CLOCK_SKEW = 2.0


def tail_text(lines: Iterable[str]) -> str | None:
    return "\n".join(line[:_TAIL_LINE_LENGTH] for line in lines).strip("\n")[-_TAIL_LENGTH:] or None


class LogReader:
    def __init__(self, store: Store, trial: Trial, share: CpuShare) -> None:
        self._store, self._trial, self._attempt, self._share = store, trial, trial.attempt, share
        status, objective, cursor = trial.status, trial.workload.objective, trial.status.cursor
        self._lines = LineReader(cursor.log_time, cursor.log_lines)
        last_step = status.step if cursor.reported else trial.start_step or None
        self._parser = (
            ReportParser(objective, last_step, cursor.numbered, cursor.log_state) if objective else None
        )
        self._last_step = last_step if cursor.reported else None
        self._has_pattern = bool(objective and objective.pattern)
        self._position = cursor.log_time, cursor.log_lines
        self._warned, self._provisional, self._gap_before = 0, False, 0.0
        kept = status.log_tail if cursor.log_time else None
        self._tail = deque(kept.split("\n") if kept else (), maxlen=TAIL_LINES)

    def reconnect(self, was_away: bool) -> str | None:
        """Returns the time from which to ask for the log."""
        self._lines.reconnect()
        # A log that was followed all along can be rotated with nothing lost: its next line is then a new one.
        self._gap_before = math.inf if was_away else time.time() - _CLOCK_SKEW
        return self._lines.since

    @property
    def empty_since_rotation(self) -> bool:
        return not self._lines.continues and self._gap_before == math.inf

    async def feed(self, chunk: bytes) -> None:
        began = time.monotonic()
        lines = self._lines.feed(chunk)
        if lines and self._gap_before:
            gap, self._gap_before = not self._lines.continues and epoch(lines[0].time) < self._gap_before, 0
            if gap and self._parser:
                self._apply(ReportsMissing(self._trial, "the kubelet rotated its log before it was read"))
        await self._share.pay(began)
        await self._take(lines)

    async def flush(self) -> None:
        await self._take(self._lines.finish())
        if self._parser and (report := self._parser.finish()):
            self._report(self._parser, report)
        self._measure()
        self._warn()

    def end(self, unread_because: str | None) -> None:
        self._apply(LogEnded(self._trial, self._parser.why_none() if self._parser else "", unread_because))

    async def _take(self, lines: list[Line]) -> None:
        trial, parser = self._trial, self._parser
        if skipped := self._lines.skipped:
            self._lines.skipped = 0
            self._apply(ReportsSkipped(trial, skipped))
        async for line in self._share.paced(lines):
            if SDK_MARKER in line.text:
                self._apply(LogRead(trial, None, sdk=True))
                return
            self._tail.append(line.text)
            self._position = line.time, line.count
            if parser is None:
                continue
            # A pattern can take many milliseconds on one long line, and RE2 lets go of the interpreter.
            if self._has_pattern and len(line.text) > _LONG_LINE:
                report = await asyncio.to_thread(parser.parse, line.text)
            else:
                report = parser.parse(line.text)
            if report:
                self._report(parser, report)
            elif parser.further:
                self._measure()
        if lines:
            self._apply(
                LogRead(trial, None if trial.workload.definition.has_source else tail_text(self._tail))
            )
        self._warn()

    def _measure(self) -> None:
        metrics = self._parser and self._parser.further and self._parser.further.take_for_last()
        if metrics and self._last_step is not None:
            self._apply(LogMeasured(self._trial, self._last_step, metrics))

    def _warn(self) -> None:
        warnings = self._parser.warnings if self._parser else {}
        for reason, message in islice(warnings.items(), self._warned, None):
            self._apply(LogDoubted(self._trial, reason, message))
        self._warned = len(warnings)

    def _report(self, parser: ReportParser, found: LogReport) -> None:
        trial = self._trial
        assert self._attempt
        # First, since the report may end the trial.
        self._warn()
        self._last_step = found.step
        report = Report(found.step, history.finite(found.value), found.metrics)
        # Replacing a provisional value does not show that the program repeats its steps.
        numbered, self._provisional = found.numbered and not self._provisional, found.provisional
        self._apply(
            LogReported(
                trial,
                report,
                numbered,
                parser.numbered,
                self._position,
                parser.state,
                found.provisional,
                found.percent,
            )
        )
        if self._attempt.close_step_at:
            self._store.queues.trials.wake(trial, QUIET_SECONDS)

    def _apply(self, event: Event) -> None:
        if self._trial.attempt is self._attempt and not self._trial.status.sdk:
            self._store.apply(self._trial.workload, event)
