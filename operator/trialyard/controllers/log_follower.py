"""Follows the log of each trial's first rank."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable

from trialyard.api.names import SOURCE_CONTAINER, TRIAL_CONTAINER
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.log_events import TAIL_LINES, LogReader, tail_text
from trialyard.controllers.queue import Signals
from trialyard.controllers.rate_limiter import RateLimiter
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.logs import LogSilent, stream_log
from trialyard.model.changes import Changes
from trialyard.model.clock import Clock
from trialyard.model.pods import Pod
from trialyard.model.trial import Attempt, Stage, Trial
from trialyard.model.workload import Workload
from trialyard.reporting.lines import LineReader

logger = logging.getLogger(__name__)

# Opening a log costs a TLS handshake, and thousands at once keep the loop from renewing the Lease.
_RUNNING_LOG_SECONDS = 0.01
# Sooner, and in a queue of its own, because the trial's end waits for it.
_ENDED_LOG_SECONDS = 0.005
# While more of a job's trials than this are starting, they go before the logs of those that run.
_BURST, _LONGEST_BURST = 100, 60.0
_LONGEST_PAUSE = 5.0
# How long the log of an ended container may stay unreadable while its kubelet answers.
_UNREADABLE_PATIENCE = 60.0


class LogFollowers:
    def __init__(self, api: Api, store: Store, pod_changed: Signals[Pod], shares: CpuShares) -> None:
        self._api, self._store, self._pod_changed, self._shares = api, store, pod_changed, shares
        self._running, self._ended = RateLimiter(_RUNNING_LOG_SECONDS), RateLimiter(_ENDED_LOG_SECONDS)
        self._tasks: dict[Trial, tuple[Attempt, asyncio.Task[None]]] = {}
        self._deferred: dict[Workload, set[Trial]] = defaultdict(set)
        store.listeners.append(self._follow_changes)

    def follow(self, trial: Trial, attempt: Attempt, clock: Clock) -> None:
        if attempt.log_read or trial in self._tasks or not (pod := trial.pod_to_follow()):
            return
        can_wait = not (pod.over or trial.status.leaving) and _in_burst(trial.workload)
        if can_wait and not clock.passed(attempt.known_since + _LONGEST_BURST):
            self._deferred[trial.workload].add(trial)
        else:
            attempt.heard_at = clock.now
            self._tasks[trial] = attempt, asyncio.create_task(self._run(trial, attempt, pod))

    def stop(self) -> None:
        for _, task in self._tasks.values():
            task.cancel()

    async def tail(self, pod: Pod) -> str | None:
        container = pod.view.exit.container if pod.view and pod.view.exit else TRIAL_CONTAINER
        reader, lines = LineReader(), deque[str](maxlen=TAIL_LINES)
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(5):
                async for chunk in stream_log(
                    self._api, pod.namespace, pod.name, timestamps=True, tail=TAIL_LINES, container=container
                ):
                    lines.extend(line.text for line in reader.feed(chunk))
        lines.extend(line.text for line in reader.finish())
        return tail_text(lines)

    def _follow_changes(self, workload: Workload, changes: Changes) -> None:
        for trial in workload.trials.values() if workload.gone else changes.trials:
            if trial in self._tasks and (trial.attempt is not self._tasks[trial][0] or trial.status.sdk):
                self._tasks.pop(trial)[1].cancel()
        if workload in self._deferred and (workload.gone or not _in_burst(workload)):
            for trial in self._deferred.pop(workload):
                self._store.queues.trials.wake(trial)

    async def _run(self, trial: Trial, attempt: Attempt, pod: Pod) -> None:
        reader = LogReader(self._store, trial, self._shares.of(trial.workload))
        try:
            unread_because = await self._read_to_end(trial, attempt, pod, reader)
            await reader.flush()
        except Exception as error:
            logger.exception("%s: cannot read its log", trial)
            unread_because = f"reading its log failed with {error!r}"
        reader.end(unread_because)
        self._store.queues.trials.wake(trial)

    async def _read_to_end(self, trial: Trial, attempt: Attempt, pod: Pod, reader: LogReader) -> str | None:
        """Returns why the end could not be read, if so."""
        pause, failing_for, was_away = 0.1, 0.0, True
        container = SOURCE_CONTAINER if trial.workload.definition.has_source else TRIAL_CONTAINER
        while True:
            await self._wait_for_turn(trial, attempt, pod)
            if pod.gone:
                return "its pod was gone before its log was read" if was_away else None
            was_over, since = pod.over, reader.reconnect(was_away)
            chunks = stream_log(
                self._api,
                pod.namespace,
                pod.name,
                follow=True,
                since=since,
                timestamps=True,
                container=container,
            )
            try:
                async with contextlib.aclosing(chunks):
                    async for chunk in chunks:
                        await reader.feed(chunk)
                # The stream may have been cut just before the end, so one read must begin after it.
                if was_over:
                    return (
                        "the kubelet rotated its log before it was read"
                        if reader.empty_since_rotation
                        else None
                    )
                was_away = False
                if await self._ends_soon(trial, pod):
                    continue
            except LogSilent:
                was_away = was_over
                continue
            except ApiError as error:
                # A kubelet that is down comes back with the log. One that answers without it may not.
                was_away, attempt.log_open = True, False
                failing_for += pause * (pod.going or (pod.over and not error.transient))
                if failing_for > _UNREADABLE_PATIENCE:
                    return f"its log could not be read: {error.message}"
                logger.debug("%s: %s", pod, error)
            await self._pod_changed.until(pod, lambda: pod.gone, pause)
            attempt.heard_at += pause * was_away
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _wait_for_turn(self, trial: Trial, attempt: Attempt, pod: Pod) -> None:
        """A pod that is going does not wait, since its log goes with it."""
        began, attempt.log_open = time.time(), False
        await self._queue_at(self._running, trial, pod, lambda: pod.usable)
        await self._queue_at(self._ended, trial, pod, lambda: not pod.going and pod.over)
        attempt.heard_at, attempt.log_open = time.time() - max(0, began - attempt.heard_at), True
        if trial.workload.template.report_timeout:
            self._store.queues.trials.wake(trial)

    async def _queue_at(
        self, limiter: RateLimiter, trial: Trial, pod: Pod, belongs: Callable[[], bool]
    ) -> None:
        if belongs():
            turn = limiter.join(trial.workload.uid)
            turn.add_done_callback(lambda _: self._pod_changed.fire(pod))
            try:
                await self._pod_changed.until(pod, lambda: turn.done() or not belongs())
            finally:
                turn.cancel()

    async def _ends_soon(self, trial: Trial, pod: Pod) -> bool:
        """A stream that ends by itself mostly means an exit, which the kubelet reports a moment later."""
        unasked = not pod.delete_sent and pod.usable
        await self._pod_changed.until(pod, lambda: pod.over, 2)
        asked_by_us = pod.delete_sent and trial.status.leaving is not None
        pod.exited_first |= unasked and asked_by_us and pod.exit_code is not None
        return pod.over


def _in_burst(workload: Workload) -> bool:
    return workload.count(Stage.STARTING) > _BURST
