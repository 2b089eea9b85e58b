"""Applies events to the model, writes the statuses that they change, and wakes whoever must act."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from trialyard.api import names
from trialyard.api.base import Json
from trialyard.controllers.queue import Queues, Signals
from trialyard.controllers.refusals import is_too_large, refusal_of
from trialyard.kube.client import Api, ApiError
from trialyard.kube.events import EventPoster
from trialyard.kube.statuses import Handle, write_status
from trialyard.model import changes, identity, table, usage, writes
from trialyard.model.events import Event
from trialyard.model.job import Job
from trialyard.model.job_status import StatusRefreshed
from trialyard.model.leaving import Deleted
from trialyard.model.refusals import Accepted, JobStatusTooLarge, Refused, StatusTooLarge
from trialyard.model.trial import Notice, Stage, Trial
from trialyard.model.workload import Workload, Write

logger = logging.getLogger(__name__)

# A burst of changes to a job's trials becomes one write of its status.
JOB_STATUS_DELAY = 0.5
# Routine status writes are spaced so that all running trials together make about this many a second.
_ROUTINE_WRITES_PER_SECOND = 40
_ANNOTATE_AGAIN_SECONDS = 10.0


@dataclass
class _Object:
    handle: Handle
    # A job's status as it was last written.
    written: Json | None = None
    annotations: dict[str, str | None] | None = None

    @cached_property
    def writing(self) -> asyncio.Lock:
        return asyncio.Lock()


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
        if changed.plan:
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
        if trial.workload.refusals and writes.must_wait(trial):
            return math.inf
        return self._write_by.get(trial, math.inf) if trial.settled else 0

    async def write_trial(self, trial: Trial) -> None:
        if writes.job_goes_first(trial) and not await self.write_workload(trial.workload, before=trial):
            return
        workload, notices = trial.workload, trial.notices
        stored, known = writes.snapshot(trial, time.time()), self._objects.get(trial.uid or "")
        # A change that comes while this write is on its way sets a time of its own.
        self._write_by.pop(trial, None)
        try:
            if (
                known
                and not trial.deleted
                and not await self.write(known.handle, writes.trial_status(trial), notices)
            ):
                self.apply(workload, Deleted(trial))
        except BaseException as error:
            self._write_by[trial] = 0
            if not isinstance(error, ApiError):
                raise
            if not is_too_large(error):
                self.refused(workload, Write.TRIAL_STATUS, error)
                return
            if not trial.too_large:
                self.apply(workload, StatusTooLarge(trial, error.message))
                return
            # No status fits beside its spec, so only its job and an Event can tell how it ends.
            del self._write_by[trial]
            assert known
            await self.write(known.handle, None, notices)
        self.accepted(workload, Write.TRIAL_STATUS, trial)
        trial.notices = trial.notices[len(notices) :]
        self.apply(workload, writes.TrialWritten(trial, stored))
        self.queues.workloads.wake(workload, JOB_STATUS_DELAY)
        self._stored.fire(trial)

    async def write_workload(self, workload: Workload, before: Trial | None = None) -> bool:
        """With `before`, only if that trial's status must still wait for its job's. False if refused."""
        if (known := self._objects.get(workload.uid)) is None or workload.orphaned:
            return True
        async with known.writing:
            if before and not writes.job_goes_first(before):
                return True
            if not workload.may_try(Write.JOB_STATUS, workload):
                return False
            self.apply(workload, StatusRefreshed())
            notices, written = workload.notices[:], writes.job_snapshot(workload)
            body = writes.job_status(workload) if isinstance(workload, Job) else None
            if isinstance(workload, Job) and (
                body != known.written or usage.stale_at(workload) <= time.time()
            ):
                self.apply(workload, usage.UsageCounted())
                body = writes.job_status(workload)
            try:
                exists = await self.write(known.handle, None if body == known.written else body, notices)
            except ApiError as error:
                if is_too_large(error) and isinstance(workload, Job) and not workload.too_large:
                    self.apply(workload, JobStatusTooLarge(error.message))
                else:
                    self.refused(workload, Write.JOB_STATUS, error)
                return False
            self.accepted(workload, Write.JOB_STATUS, workload)
            if exists:
                known.written = body
                del workload.notices[: len(notices)]
                self.apply(workload, written)
            return True

    def refused(self, workload: Workload, write: Write, error: ApiError) -> None:
        """Raises the error where it is not the workload's own."""
        if (wait := refusal_of(error, workload.definition.stem)) is None:
            raise error
        known = self._objects.get(workload.uid)
        if write is Write.JOB_STATUS and write not in workload.refusals and known:
            # No status can tell of it.
            self._events.post(known.handle, wait.reason, f"its status cannot be stored: {wait.message}", True)
        self.apply(workload, Refused(write, wait))

    def accepted(self, workload: Workload, write: Write, who: Trial | Workload) -> None:
        """A write that was already on its way when another was refused proves nothing."""
        if write in workload.refusals and workload.may_try(write, who):
            self.apply(workload, Accepted(write))

    def saw_annotations(self, workload: Workload, annotations: dict[str, str]) -> None:
        known, was = self._objects[workload.uid], self._objects[workload.uid].annotations
        known.annotations = {
            key: annotations.get(key) for key in (names.ID_ANNOTATION, names.RESULT_ANNOTATION)
        }
        if was and not known.annotations[names.ID_ANNOTATION]:
            self.queues.workloads.wake(workload)

    async def annotate(self, workload: Workload) -> None:
        if workload.gone or workload.orphaned:
            return
        known, wanted = self._objects[workload.uid], identity.annotations(workload)
        if wanted == known.annotations:
            return
        async with known.writing:
            try:
                # The UID makes the API server refuse it for a later object of the same name.
                patch = {"metadata": {"uid": workload.uid, "annotations": wanted}}
                patched = await self._api.patch(
                    known.handle.kind, workload.namespace, workload.definition.name, patch
                )
                known.handle.version = patched["metadata"]["resourceVersion"]
            except ApiError as error:
                # They matter only to a backup, so the work does not wait for them.
                logger.debug("%s: cannot annotate it: %s", workload, error)
                if error.transient:
                    self.queues.workloads.wake(workload, _ANNOTATE_AGAIN_SECONDS)
                    return
            known.annotations = wanted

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
