"""One pass over an owner: its shape, why it waits, and, for a TuningJob, the job itself."""

import time

from trialyard.api.reasons import WaitReason
from trialyard.api.status import TrialPhase, Waiting
from trialyard.api.units import seconds
from trialyard.controllers import jobs, sweeping, transitions
from trialyard.controllers.rules import waits
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Outcome, Stage
from trialyard.controllers.world import World
from trialyard.placement.shape import Invalid

_ASK_AGAIN_SECONDS = 10.0
# A wait's numbers move with every pod in the cluster, so new numbers under the same reason can wait.
_REWORD_SECONDS = 2.0
_REWORD_PER_TRIAL_SECONDS = 0.2
# A trial that is between two turns is not told why it waits.
_BRIEF_WAIT_SECONDS = 2.0
_REPEAT_EVENT_SECONDS = 600.0


class OwnerController:
    def __init__(self, world: World) -> None:
        self._world = world

    async def reconcile(self, owner: Owner) -> None:
        world = self._world
        if owner.gone:
            return
        if isinstance(owner, Job):
            jobs.reopen_if_extended(owner, time.time())
        if owner.finished:
            world.active.pop(owner.workload.uid, None)
        else:
            world.active[owner.workload.uid] = owner
            await self._learn_shape(owner)
        if owner.gone:
            return
        clock = Clock(time.time())
        if isinstance(owner, Job):
            jobs.steer(world, owner, clock)
        while owner.unfollowed and not owner.in_burst:
            world.trial_queue.wake(owner.unfollowed.pop())
        self._time_out_queue(owner, clock)
        self._explain(owner, clock)
        sweeping.sweep_if_due(world, owner, clock)
        if isinstance(owner, Job):
            await jobs.publish(world, owner, clock)
        if owner.refusal and not owner.finished:
            clock.passed(owner.ask_again_at)
        if (delay := clock.next_pass_in) is not None:
            world.owner_queue.wake(owner, delay)

    async def _learn_shape(self, owner: Owner) -> None:
        world = self._world
        version = world.placer.shape_version(owner.workload.namespace)
        if version == owner.shape_version and not (owner.refusal and time.time() >= owner.ask_again_at):
            return
        answer = await world.placer.shape_of(owner.workload)
        owner.shape_version, owner.ask_again_at = version, time.time() + _ASK_AGAIN_SECONDS
        if isinstance(answer, Invalid):
            # A change of configuration does not throw away work that is under way.
            if not any(trial.status.attempt for trial in owner.trials.values()):
                self._fail(owner, answer.reason, answer.message)
            owner.refusal = Waiting(reason=WaitReason.REJECTED, message=answer.message)
        elif isinstance(answer, Waiting):
            owner.refusal = answer
        else:
            owner.shape, owner.refusal = answer, None
        world.replan()

    def _time_out_queue(self, owner: Owner, clock: Clock) -> None:
        """Only for an owner that holds nothing: a job's trials may wait behind its own for ever."""
        limit = self._world.pool_of(owner).queue_timeout
        if not owner.waiting() or owner.holding:
            owner.without_room_since = None
            return
        owner.without_room_since = owner.without_room_since or clock.now
        wait = waits.wait_for_room(owner) if limit else None
        if limit and wait and clock.passed(owner.without_room_since + seconds(limit)):
            self._fail(owner, "QueueTimeout", f"no room came within {limit}. {wait.reason}: {wait.message}")

    def _fail(self, owner: Owner, reason: str, message: str) -> None:
        outcome = Outcome(TrialPhase.FAILED, reason, message)
        if isinstance(owner, Job):
            jobs.decide_end(self._world, owner, outcome)
            self._world.owner_queue.wake(owner)
        else:
            owner.ending, owner.ending_stored = outcome, True
            for trial in owner.live_trials():
                self._world.trial_queue.wake(trial)

    def _explain(self, owner: Owner, clock: Clock) -> None:
        world, shown = self._world, owner.wait_shown
        if owner.shape:
            world.placer.show_waiting(owner.workload, owner.shape, owner.waiting())
        for_room = waits.wait_for_room(owner)
        wait = waits.main_wait(owner, for_room)
        same_reason = wait and shown and wait.reason is shown.reason
        if wait != shown and (not same_reason or clock.passed(owner.wait_shown_at + _REWORD_SECONDS)):
            owner.wait_shown, owner.wait_shown_at = wait, clock.now
        if for_room:
            self._tell_queued_trials(owner, for_room, clock)
            if clock.now - owner.announced_at.get(for_room.reason, 0) > _REPEAT_EVENT_SECONDS and (
                shown is None or shown.reason is not for_room.reason
            ):
                owner.announced_at[for_room.reason] = clock.now
                ordinary = for_room.reason in (WaitReason.CLUSTER_BUSY, WaitReason.QUEUED)
                world.events.post(owner.handle, for_room.reason, for_room.message, warning=not ordinary)

    def _tell_queued_trials(self, owner: Owner, wait: Waiting, clock: Clock) -> None:
        alone = not isinstance(owner, Job)
        spacing = max(_REWORD_SECONDS, _REWORD_PER_TRIAL_SECONDS * owner.count(Stage.QUEUED))
        for trial in list(owner.stages[Stage.QUEUED]):
            status = trial.status
            if (status.reason, status.message, status.waiting) == (
                wait.reason,
                wait.message,
                wait if alone else None,
            ):
                continue
            if status.reason == wait.reason:
                due = trial.stored_at + spacing
            else:
                due = max(trial.queued_at, trial.drawn_at) + (0 if alone else _BRIEF_WAIT_SECONDS)
            if trial.handle and clock.passed(due):
                status.reason, status.message, status.waiting = (
                    wait.reason,
                    wait.message,
                    wait if alone else None,
                )
                transitions.touch(self._world, trial, urgent=alone)
