"""Follows the log of a trial's first rank, and hears the reports in it."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable

from trialyard.api.names import SDK_MARKER, TRIAL_CONTAINER
from trialyard.controllers import hearing, transitions
from trialyard.controllers.rules import conditions, endings, history
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.state.trial import Attempt, Report, Trial
from trialyard.controllers.turnstile import Turnstile
from trialyard.controllers.world import World
from trialyard.kube.client import Api, ApiError
from trialyard.kube.logs import stream_log
from trialyard.reporting.lines import Line, LineReader
from trialyard.reporting.parser import LogReport, ReportParser

logger = logging.getLogger(__name__)

_TAIL_LINES, _TAIL_LINE_LENGTH, _TAIL_LENGTH = 20, 400, 2048
_LONGEST_PAUSE = 5.0
_LONG_LINE = 300
# How long the log of an ended container may stay unreadable while the API server answers.
_UNREADABLE_PATIENCE = 60.0
# Until a job's program has shown whether it repeats a step, a quiet moment says that the step is over.
_SETTLE_SECONDS = 3.0


def tail_text(lines: Iterable[str]) -> str | None:
    return "\n".join(line[:_TAIL_LINE_LENGTH] for line in lines).strip("\n")[-_TAIL_LENGTH:] or None


async def fetch_tail(api: Api, pod: Pod) -> str | None:
    container = pod.view.exit.container if pod.view and pod.view.exit else TRIAL_CONTAINER
    reader, lines = LineReader(), deque[str](maxlen=_TAIL_LINES)
    with contextlib.suppress(ApiError, TimeoutError):
        async with asyncio.timeout(5):
            async for chunk in stream_log(
                api, pod.namespace, pod.name, timestamps=True, tail=_TAIL_LINES, container=container
            ):
                lines.extend(line.text for line in reader.feed(chunk))
    lines.extend(line.text for line in reader.finish())
    return tail_text(lines)


def settle(world: World, trial: Trial) -> None:
    """The latest step is over, so its value stands and can be judged."""
    assert trial.attempt
    trial.attempt.settle_at, trial.attempt.step_open = None, False
    if endings.meets_goal(trial.owner.objective, trial.status.value):
        world.owner_queue.wake(trial.owner)
    judged_at_exit = trial.owner.scheduler.needs_checkpoints
    if not judged_at_exit and hearing.decision_due(trial) and (outcome := hearing.judge(world, trial)):
        transitions.leave(world, trial, outcome)


class Follower:
    def __init__(self, world: World, trial: Trial, attempt: Attempt, pod: Pod) -> None:
        self._world, self._trial, self._attempt, self._pod = world, trial, attempt, pod
        status, objective = trial.status, trial.owner.objective
        cursor = status.cursor
        self._reader = LineReader(cursor.log_time, cursor.log_lines)
        last_step = status.step if cursor.reported else trial.start_step or None
        self._parser = ReportParser(objective, last_step, cursor.numbered) if objective else None
        self._has_pattern = bool(objective and objective.pattern)
        kept = status.log_tail if cursor.log_time else None
        self._tail = deque(kept.split("\n") if kept else (), maxlen=_TAIL_LINES)

    async def run(self) -> None:
        try:
            await self._follow()
            await self._take(self._reader.finish())
        except Exception:
            logger.exception("%s: cannot read its log", self._trial)
        self._attempt.log_read = True
        self._attempt.metrics_seen = self._parser.seen if self._parser else []
        self._world.trial_queue.wake(self._trial)

    async def _follow(self) -> None:
        pod, pause, failing_for = self._pod, 0.1, 0.0
        while True:
            await self._wait_for_turn()
            if self._trial.status.sdk or pod.gone:
                return
            was_over = pod.over
            try:
                await self._read()
                # The stream may have been cut just before the end, so one read must begin after it.
                if was_over or self._trial.status.sdk:
                    return
                if await self._ends_soon():
                    continue
            except ApiError as error:
                failing_for += pause * (pod.over and error.status != 0)
                if error.status == 404 or failing_for > _UNREADABLE_PATIENCE:
                    return
                logger.debug("%s: %s", pod, error)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _wait_for_turn(self) -> None:
        """A pod that is going does not wait, since its log goes with it."""
        world, pod = self._world, self._pod
        await self._queue_at(world.running_logs, lambda: pod.usable)
        await self._queue_at(world.ended_logs, lambda: not pod.going and pod.over)
        if self._trial.owner.workload.template.report_timeout:
            world.trial_queue.wake(self._trial)

    async def _queue_at(self, turnstile: Turnstile, belongs: Callable[[], bool]) -> None:
        if not belongs():
            return
        attempt, changed, began = self._attempt, self._pod.changed, time.time()
        turn = turnstile.join(self._trial.owner.workload.uid)
        turn.add_done_callback(lambda _: changed.fire())
        attempt.log_queued = True
        try:
            await changed.until(lambda: turn.done() or not belongs())
        finally:
            turn.cancel()
            attempt.log_queued = False
        attempt.heard_at = time.time() - max(0, began - attempt.heard_at)

    async def _ends_soon(self) -> bool:
        """A stream that ends by itself mostly means an exit, which the kubelet reports a moment later."""
        pod, unasked = self._pod, not self._pod.delete_sent and self._pod.usable
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2):
                await pod.changed.until(lambda: pod.over)
        asked_by_us = pod.delete_sent and self._trial.status.leaving is not None
        pod.exited_first |= unasked and asked_by_us and pod.exit_code is not None
        return pod.over

    async def _read(self) -> None:
        owner, pod = self._trial.owner, self._pod
        self._reader.reconnect()
        chunks = stream_log(
            self._world.api, pod.namespace, pod.name, follow=True, since=self._reader.since, timestamps=True
        )
        async with contextlib.aclosing(chunks):
            async for chunk in chunks:
                began = time.monotonic()
                lines = self._reader.feed(chunk)
                await owner.budget.pay(began)
                await self._take(lines)
                if self._trial.status.sdk:
                    return

    async def _take(self, lines: list[Line]) -> None:
        trial, status = self._trial, self._trial.status
        if skipped := self._reader.skipped:
            self._reader.skipped = 0
            status.skipped_reports += skipped
            trial.owner.skipped_reports += skipped
            transitions.touch(self._world, trial, urgent=False)
        async for line in trial.owner.budget.paced(lines):
            if status.sdk or SDK_MARKER in line.text:
                status.sdk = True
                return
            self._tail.append(line.text)
            if self._parser is None:
                continue
            # A pattern can take many milliseconds on one long line, and RE2 lets go of the interpreter.
            if self._has_pattern and len(line.text) > _LONG_LINE:
                report = await asyncio.to_thread(self._parser.parse, line.text)
            else:
                report = self._parser.parse(line.text)
            if report:
                self._report(report, line)
        if lines:
            status.log_tail = tail_text(self._tail)
            if not self._parser:
                self._attempt.heard_at = time.time()
            elif self._parser.unreadable:
                self._warn("Unreadable", self._parser.unreadable)

    def _report(self, report: LogReport, line: Line) -> None:
        world, trial, status, job = self._world, self._trial, self._trial.status, self._trial.owner
        assert isinstance(job, Job) and self._parser
        if report.repeats is not None:
            lines = f"{report.repeats[:300]!r} and then {line.text[:300]!r}"
            advice = "the last stands. Set objective.pattern or objective.stepMetric to choose"
            self._warn(
                "RepeatedAtStep",
                f"{job.objective.metric} appears twice at step {report.step}: {lines}; {advice}",
            )
        if status.cursor.reported and report.numbered and report.step == status.step:
            job.reports_per_step = "many"
        elif status.cursor.reported and report.step != status.step:
            job.reports_per_step = job.reports_per_step or "one"
            settle(world, trial)
        if not hearing.hear(world, trial, Report(report.step, history.finite(report.value), report.metrics)):
            return
        cursor = status.cursor
        cursor.log_time, cursor.log_lines, cursor.numbered = line.time, line.count, self._parser.numbered
        self._attempt.step_open, self._attempt.settle_at = True, None
        if not cursor.numbered or job.reports_per_step == "one":
            settle(world, trial)
        elif job.reports_per_step is None:
            self._attempt.settle_at = time.time() + _SETTLE_SECONDS
            world.trial_queue.wake(trial, _SETTLE_SECONDS)

    def _warn(self, reason: str, message: str) -> None:
        job = self._trial.owner
        if isinstance(job, Job) and not conditions.holding(
            job.status.conditions, conditions.AMBIGUOUS_METRIC
        ):
            conditions.set_condition(
                job.status.conditions, conditions.AMBIGUOUS_METRIC, reason, message, time.time()
            )
            job.news.append((conditions.AMBIGUOUS_METRIC, message, True))
            self._world.owner_queue.wake(job, transitions.JOB_STATUS_DELAY)
