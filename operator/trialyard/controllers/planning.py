"""The one planning loop: it asks the placer for a plan, and sets the plan in motion."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Iterator
from functools import partial

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Successor, TrialPhase
from trialyard.api.times import epoch
from trialyard.api.units import seconds
from trialyard.controllers import transitions, warm
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Outcome, Stage
from trialyard.controllers.world import World
from trialyard.sharing.demand import Demand, Growth, Holder, Reclaim, Start

logger = logging.getLogger(__name__)

_HEARTBEAT = 10.0
_STUCK_AFTER = 60.0
_EXPLAIN_DELAY = 1.0
_AFTER_HAND_OVER = 0.05


class Planner:
    def __init__(self, world: World) -> None:
        self._alive_at = math.inf
        self._world = world
        self._again_at = math.inf

    @property
    def stuck(self) -> bool:
        """Whether the loop has begun, and has completed no cycle for a long time."""
        return time.monotonic() - self._alive_at > _STUCK_AFTER

    async def run(self) -> None:
        world, self._alive_at = self._world, time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(_HEARTBEAT, self._again_at - time.monotonic())):
                    await world.plan_signal.until(lambda: world.needs_plan)
            began = time.monotonic()
            if world.needs_plan or began >= self._again_at:
                try:
                    self._plan()
                except Exception:
                    logger.exception("planning failed")
                    world.needs_plan = True
                    await asyncio.sleep(1)
                    continue
            self._alive_at = time.monotonic()
            # Resting in proportion lets events gather, so a busy cluster is not planned once for each.
            await asyncio.sleep(max(0.005, 4 * (self._alive_at - began)))

    def demands(self) -> list[Demand]:
        return [
            Demand(
                owner=uid,
                namespace=owner.workload.namespace,
                name=owner.workload.name,
                created=owner.created,
                shape=owner.shape,
                waiting=0 if owner.refusal else owner.waiting(),
                together=owner.together(),
                holders=partial(_holders, owner),
            )
            for uid, owner in self._world.active.items()
            if owner.shape
        ]

    def plan_at_once(self) -> None:
        """For a warm pod's hand-over, which should not wait for the loop's rest to end."""
        self._plan()
        if self._again_at < math.inf:
            self._world.replan()

    def _plan(self) -> None:
        world, began, now = self._world, time.monotonic(), time.time()
        plan = world.placer.plan(self.demands(), now)
        for start in plan.starts:
            self._start(start, now)
        for growth in plan.growths:
            self._grow(growth)
        for reclaim in plan.reclaims:
            self._reclaim(reclaim)
        for key in plan.retired:
            if (
                (pod := world.pods.known.get(key))
                and pod.view
                and (owner := world.owners.get(pod.view.owner))
            ):
                warm.retire(world, owner, pod)
        for uid, owner in world.active.items():
            waited, owner.explain_wait = owner.explain_wait, plan.waits.get(uid)
            owner.waiting_since = (owner.waiting_since or now) if owner.waiting() else None
            if owner.shape_version != world.placer.shape_version(owner.workload.namespace):
                world.owner_queue.wake(owner)
            elif waited or owner.explain_wait:
                world.owner_queue.wake(owner, _EXPLAIN_DELAY if waited else transitions.JOB_STATUS_DELAY / 2)
        # What this cycle set in motion is in its plan already.
        world.needs_plan = False
        self._again_at = math.inf if plan.again_in is None else time.monotonic() + plan.again_in
        world.metrics.planning.observe(time.monotonic() - began)

    def _start(self, start: Start, now: float) -> None:
        world, owner = self._world, self._world.owners[start.owner]
        pod = world.pods.known[owner.workload.namespace, start.warm_pod] if start.warm_pod else None
        last = owner.warm.pop(pod)[1] if pod else None
        # A member that waited at the barrier gets its own pod and process back.
        returns = (
            last and last.stage is Stage.QUEUED and last.status.attempts[-1].reason == TrialReason.AT_BARRIER
        )
        trial = last if returns else owner.take_next(now)
        assert trial, "the plan has more starts than were asked for"
        if pod and last and last.status.phase.ended and not last.settled and trial.is_stored_ahead:
            last.status.successor = Successor(trial=trial.name, pod=pod.name)
            transitions.touch(world, last)
            transitions.begin(world, trial, (), pod, urgent=False)
            transitions.store_within(world, trial, _AFTER_HAND_OVER)
        else:
            transitions.begin(world, trial, start.slots, pod)

    def _grow(self, growth: Growth) -> None:
        trial = self._world.owners[growth.owner].trial_named(growth.trial)
        assert trial and trial.attempt
        trial.attempt.shape = trial.owner.shape
        transitions.announce(trial, "Grown", f"it grows to {len(trial.status.pods) + len(growth.slots)} pods")
        transitions.add_pods(self._world, trial, growth.slots)

    def _reclaim(self, reclaim: Reclaim) -> None:
        world, owner = self._world, self._world.owners[reclaim.owner]
        trial = owner.trial_named(reclaim.trial)
        assert trial
        grace = math.ceil(seconds(world.pool_of(owner).reclaim_grace_period))
        owner.preemptions += len(reclaim.pods) or 1
        if reclaim.pods:
            transitions.announce(trial, "Shrunk", reclaim.message)
            for name in reclaim.pods:
                transitions.drop_pod(world, trial, name, grace)
        elif not trial.status.leaving:
            outcome = Outcome(TrialPhase.PENDING, TrialReason.PREEMPTED, reclaim.message)
            transitions.leave(world, trial, outcome, grace=grace)


def _holders(owner: Owner) -> Iterator[Holder]:
    for trial in owner.among(Stage.STARTING, Stage.RUNNING):
        status = trial.status
        record = status.attempts[-1]
        yield Holder(
            trial=trial.name,
            pods=tuple(status.pods),
            running=trial.stage is Stage.RUNNING,
            leaving=status.leaving is not None,
            unsaved_since=max(trial.saved_at, epoch(record.started_at or record.placed_at)),
        )
