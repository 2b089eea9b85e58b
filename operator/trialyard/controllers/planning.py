"""The one planning loop: it asks the placer for a plan, and sets the plan in motion."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Iterator
from functools import partial

from trialyard.api.status import TrialPhase
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.controllers.placing.placer import Placer
from trialyard.controllers.store import JOB_STATUS_DELAY, Store
from trialyard.metrics import Metrics
from trialyard.model import usage
from trialyard.model.events import Event
from trialyard.model.leaving import Preempted, Shrunk
from trialyard.model.starting import Grown, RoomGiven
from trialyard.model.trial import HOLDING
from trialyard.model.warm_pods import PodRetired
from trialyard.model.workload import Workload
from trialyard.model.workload_checks import note_plan
from trialyard.placement.shape import Shape
from trialyard.sharing.demand import Demand, Growth, Holder, Plan, Reclaim, Start

logger = logging.getLogger(__name__)

_HEARTBEAT = 10.0
_STUCK_AFTER = 60.0
_EXPLAIN_DELAY = 1.0
_AFTER_ERROR = 1.0


class Planner:
    def __init__(self, store: Store, placer: Placer, metrics: Metrics) -> None:
        self._store, self._placer, self._metrics = store, placer, metrics
        self._wanted = store.queues.plan
        self._alive_at = math.inf
        self._again_at = 0.0

    @property
    def stuck(self) -> bool:
        """Whether the loop has begun, and has completed no cycle for a long time."""
        return time.monotonic() - self._alive_at > _STUCK_AFTER

    async def run(self) -> None:
        self._alive_at = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(_HEARTBEAT, self._again_at - time.monotonic())):
                    await self._wanted.wait()
            began = time.monotonic()
            if self._wanted.is_set() or began >= self._again_at:
                try:
                    self._plan()
                except Exception:
                    logger.exception("planning failed")
                    self._wanted.set()
                    await asyncio.sleep(_AFTER_ERROR)
                    continue
            self._alive_at = time.monotonic()
            # Resting in proportion lets events gather, so a busy cluster is not planned once for each.
            await asyncio.sleep(max(0.005, 4 * (self._alive_at - began)))

    def demands(self) -> list[Demand]:
        return [
            Demand(
                owner=uid,
                namespace=workload.namespace,
                name=workload.definition.name,
                created=workload.created,
                shape=shape,
                waiting=waiting,
                together=min(workload.together(), waiting) if workload.varied else workload.together(),
                holders=partial(_holders, workload, shape),
                preemptions=usage.preemptions(workload),
                held_back=workload.waiting() - waiting if _is_only_slow(workload) else 0,
            )
            for uid, workload in self._store.active.items()
            if workload.shape
            for shape, waiting in workload.startable_by_shape()
        ]

    def plan_at_once(self) -> None:
        """For a warm pod's hand-over, which should not wait for the loop's rest to end."""
        self._plan()
        if self._again_at < math.inf:
            self._wanted.set()

    def _plan(self) -> None:
        store, began, now = self._store, time.monotonic(), time.time()
        plan = self._placer.plan(self.demands(), now)
        started = self._set_in_motion(plan)
        for uid, workload in store.active.items():
            waited = workload.explain_wait
            note_plan(workload, plan.waits.get(uid), now)
            if workload.shape_version != self._placer.shape_version(workload.namespace):
                store.queues.workloads.wake(workload)
            elif waited or workload.explain_wait:
                store.queues.workloads.wake(workload, _EXPLAIN_DELAY if waited else JOB_STATUS_DELAY / 2)
        # What this cycle set in motion is in its plan already.
        self._wanted.clear()
        again_in = plan.again_in if started else _AFTER_ERROR
        self._again_at = math.inf if again_in is None else time.monotonic() + again_in
        self._metrics.planning.observe(time.monotonic() - began)

    def _set_in_motion(self, plan: Plan) -> bool:
        """Returns whether all that was booked is in use."""
        store, used = self._store, True
        for start in plan.starts:
            workload = store.workloads[start.owner]
            pod = workload.pods[workload.namespace, start.warm_pod] if start.warm_pod else None
            used &= self._use(workload, RoomGiven(start.slots, pod, start.shape), start)
        for growth in plan.growths:
            workload = store.workloads[growth.owner]
            trial = workload.trial_named(growth.trial)
            assert trial
            used &= self._use(workload, Grown(trial, growth.slots), growth)
        for reclaim in plan.reclaims:
            workload = store.workloads[reclaim.owner]
            store.apply_all(workload, self._reclaim(workload, reclaim))
        for workload in store.active.values() if plan.retired else ():
            retired = [pod for pod in workload.warm if (pod.namespace, pod.name) in plan.retired]
            store.apply_all(workload, map(PodRetired, retired))
        return used

    def _use(self, workload: Workload, event: Event, booked: Start | Growth) -> bool:
        """A booking that no trial took is undone."""
        try:
            if any(trial.attempt for trial in self._store.apply(workload, event).trials):
                return True
        except Exception:
            logger.exception("%s: cannot start a trial", workload)
        self._placer.release(booked)
        return False

    def _reclaim(self, workload: Workload, reclaim: Reclaim) -> list[Event]:
        trial = workload.trial_named(reclaim.trial)
        assert trial
        grace = math.ceil(seconds(self._placer.pool(workload.template.pool).reclaim_grace_period))
        shrinks: list[Event] = [Shrunk(trial, pod, reclaim.message, grace=grace) for pod in reclaim.pods]
        return shrinks or [Preempted(trial, reclaim.message, grace)]


def _is_only_slow(workload: Workload) -> bool:
    """Whether slow admission holds its trials back, and they all wait for the same."""
    return workload.slow_admission and not (workload.varied or workload.definition.queue)


def _holders(workload: Workload, shape: Shape) -> Iterator[Holder]:
    for trial in workload.among(*HOLDING):
        if not workload.has_shape(trial, shape):
            continue
        status = trial.status
        record = status.attempts[-1]
        yield Holder(
            trial=trial.name,
            pods=tuple(status.pods),
            running=status.phase is TrialPhase.RUNNING,
            leaving=status.leaving is not None,
            unsaved_since=max(trial.saved_at, epoch(record.started_at or record.placed_at)),
        )
