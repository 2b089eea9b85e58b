"""Applies events to the model, writes the statuses that they change, and wakes whoever must act."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from trialyard.api.base import Json
from trialyard.controllers.queue import Queues, Signals
from trialyard.kube.client import Api
from trialyard.kube.events import EventPoster
from trialyard.kube.statuses import Handle, write_status
from trialyard.model import changes, conditions, table, writes
from trialyard.model.events import Event
from trialyard.model.job import Job
from trialyard.model.leaving import Deleted
from trialyard.model.trial import Notice, Stage, Trial
from trialyard.model.workload import Workload

logger = logging.getLogger(__name__)

# A burst of changes to a job's trials becomes one write of its status.
JOB_STATUS_DELAY = 0.5
# Routine status writes are spaced so that all running trials together make about this many a second.
_ROUTINE_WRITES_PER_SECOND = 40


@dataclass(slots=True)
class _Object:
    handle: Handle
    # A job's status as it was last written.
    written: Json | None = None


class Store:
    def __init__(self, api: Api, events: EventPoster, queues: Queues) -> None:
        # By UID. `active` leaves out the finished ones, so that a planning cycle does not pay for them.
        self.workloads: dict[str, Workload] = {}
        self.active: dict[str, Workload] = {}
        self.listeners: list[Callable[[Workload, changes.Changes], None]] = []
        self.queues = queues
        self._api = api
        self._events = events
        self._objects: dict[str, _Object] = {}
        self._write_by: dict[Trial, float] = {}
        self._running: set[Trial] = set()
        self._stored: Signals[Trial] = Signals()

    def track(self, handle: Handle, status: Json | None = None) -> None:
        self._objects[handle.uid] = _Object(handle, status)

    def untrack(self, uid: str | None) -> None:
        self._objects.pop(uid or "", None)

    def forget(self, workload: Workload) -> None:
        del self.workloads[workload.uid]
        self.active.pop(workload.uid, None)
        self.untrack(workload.uid)
        for trial in workload.trials.values():
            self.untrack(trial.uid)
            self._running.discard(trial)
            self._write_by.pop(trial, None)
            self._stored.fire(trial)

    def apply(self, workload: Workload, event: Event) -> changes.Changes:
        changed, queues = table.apply(workload, event, time.time()), self.queues
        for trial, store in changed.trials.items():
            if store is changes.Store.FIRST:
                queues.trials.wake(trial)
            elif store and trial not in self._write_by:
                self.write_within(trial, max(1.0, len(self._running) / _ROUTINE_WRITES_PER_SECOND))
            if store:
                queues.workloads.wake(workload, JOB_STATUS_DELAY * (1 if store is changes.Store.FIRST else 2))
        for trial in changed.moved:
            (self._running.add if trial.stage is Stage.RUNNING else self._running.discard)(trial)
            if not trial.status.phase.ended:
                queues.trials.wake(trial)
            queues.plan.set()
        if changed.check_workload or (changed.moved and not workload.holding):
            queues.workloads.wake(workload)
        for listener in self.listeners:
            listener(workload, changed)
        return changed

    def apply_all(self, workload: Workload, events: Iterable[Event]) -> None:
        for event in events:
            self.apply(workload, event)

    def write_within(self, trial: Trial, delay: float) -> None:
        self._write_by[trial] = time.time() + delay
        self.queues.trials.wake(trial, delay)

    def write_due_at(self, trial: Trial) -> float:
        return self._write_by.get(trial, math.inf) if trial.settled else 0

    async def write_trial(self, trial: Trial) -> None:
        workload, notices = trial.workload, trial.notices
        stored, known = writes.snapshot(trial, time.time()), self._objects.get(trial.uid or "")
        # A change that comes while this write is on its way sets a time of its own.
        self._write_by.pop(trial, None)
        try:
            if (
                known
                and not trial.deleted
                and not await self.write(known.handle, trial.status.to_json(), notices)
            ):
                self.apply(workload, Deleted(trial))
        except BaseException:
            self._write_by[trial] = 0
            raise
        trial.notices = trial.notices[len(notices) :]
        self.apply(workload, writes.TrialWritten(trial, stored))
        self.queues.workloads.wake(workload, JOB_STATUS_DELAY)
        self._stored.fire(trial)

    async def write_workload(self, workload: Workload) -> None:
        known, notices = self._objects[workload.uid], workload.notices[:]
        status = workload.status if isinstance(workload, Job) else None
        body, decided = (
            (status.to_json(), conditions.decided_end(status.conditions)) if status else (None, None)
        )
        if await self.write(known.handle, None if body == known.written else body, notices):
            known.written = body
            del workload.notices[: len(notices)]
            self.apply(workload, writes.JobWritten(decided))

    async def until_settled(self, trial: Trial, timeout: float) -> bool:
        return await self._stored.until(trial, lambda: trial.settled or trial.workload.gone, timeout)

    async def write(self, handle: Handle, status: Json | None, notices: Iterable[Notice]) -> bool:
        """Events are posted only once the status that they tell of is stored. False if the object is gone."""
        if status is not None and not await write_status(self._api, handle, status):
            return False
        for reason, message, warning in notices:
            self._events.post(handle, reason, message, warning)
            subject = f"{handle.kind.name} {handle.namespace}/{handle.name}"
            logger.info("%s: %s: %s", subject, reason, message.partition("\n")[0])
        return True
