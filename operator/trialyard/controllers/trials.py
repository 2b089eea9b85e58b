"""One pass over a trial: decide, store, and only then act."""

import logging
import math
import time

from trialyard.api import names
from trialyard.api.status import TrialPhase
from trialyard.api.times import epoch
from trialyard.controllers import advancing, launching, transitions
from trialyard.controllers.following import Follower
from trialyard.controllers.rules.attempts import TOLD_PATIENCE
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.rules.endings import meets_goal
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.trial import Attempt, Trial
from trialyard.controllers.world import World
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import POD, TRIAL_GROUP
from trialyard.kube.statuses import write_status

logger = logging.getLogger(__name__)

# A warm pod's labels are for people, so they wait until the hand-over is done.
_LABEL_DELAY = 0.2
_LONGEST_BURST = 60.0


class TrialController:
    def __init__(self, world: World) -> None:
        self._world = world

    async def reconcile(self, trial: Trial) -> None:
        if trial.owner.gone:
            return
        if trial.withdrawn:
            await self._withdraw(trial)
        elif trial.needs_group or (trial.attempt and trial.attempt.uncreated):
            await launching.draw(trial)
            async with trial.owner.launches:
                await self._pass(trial)
        else:
            await self._pass(trial)

    async def _pass(self, trial: Trial) -> None:
        world = self._world
        if trial.needs_group:
            await launching.create_group(world, trial)
        clock = Clock(time.time())
        await advancing.advance(world, trial, clock)
        changed = trial.version > trial.stored_version
        if changed and trial.status.phase.ended:
            # Before the store: a restarted operator does not look at an ended trial again.
            await launching.remove_service(world, trial)
        if changed and (not trial.settled or clock.passed(trial.store_by)):
            await self._store(trial)
        if trial.settled and not trial.owner.gone:
            await self._act(trial, clock)
        if trial.version > trial.stored_version and clock.passed(trial.store_by):
            world.trial_queue.wake(trial)
        if (delay := clock.next_pass_in) is not None:
            world.trial_queue.wake(trial, delay)

    async def _store(self, trial: Trial) -> None:
        world, status, owner = self._world, trial.status, trial.owner
        version, in_use, news = trial.version, trial.checkpoints_in_use(), trial.news
        sequence = status.attempt, status.cursor.turn, status.cursor.sequence
        # Until the write is known to have landed, either status may be the stored one.
        trial.stored_checkpoints |= in_use
        if trial.handle and not trial.deleted:
            if await write_status(world.api, trial.handle, status.to_json()):
                for reason, message, warning in news:
                    world.events.post(trial.handle, reason, message, warning)
                    logger.info("%s: %s: %s", trial, reason, message.partition("\n")[0])
            else:
                trial.deleted = True
                world.trial_queue.wake(trial)
        trial.store_by = (
            math.inf if trial.version == version else time.time() + transitions.routine_delay(world)
        )
        trial.stored_version, trial.stored_checkpoints, trial.stored_sequence = version, in_use, sequence
        trial.stored_at, trial.news = time.time(), trial.news[len(news) :]
        if trial.settled and trial in owner.unsettled:
            owner.unsettled.discard(trial)
            # The job's own end waits for the trial's status that it rests on.
            may_end = not (owner.unsettled or owner.holding) or status.phase is TrialPhase.FAILED
            at_once = may_end or meets_goal(owner.objective, status.value)
            world.owner_queue.wake(owner, 0 if at_once else transitions.JOB_STATUS_DELAY)
        trial.stored.fire()

    async def _act(self, trial: Trial, clock: Clock) -> None:
        world, status = self._world, trial.status
        released, trial.released = trial.released, ()
        for pod in released:
            world.pods.unclaim(trial, pod)
        if trial.attempt:
            await self._tend(trial, trial.attempt, clock)
        elif status.phase.ended:
            trial.shed_detail()

    async def _tend(self, trial: Trial, attempt: Attempt, clock: Clock) -> None:
        world, leaving = self._world, trial.status.leaving
        if attempt.follower is None and (pod := trial.first_rank_to_follow()):
            # Each log costs two TLS handshakes and loses nothing by waiting, so a burst of starts goes first.
            if (
                pod.over
                or leaving
                or not trial.owner.in_burst
                or clock.passed(attempt.known_since + _LONGEST_BURST)
            ):
                attempt.follower = world.spawn(Follower(world, trial, attempt, pod).run())
                attempt.heard_at = clock.now
            else:
                trial.owner.unfollowed.add(trial)
        if leaving:
            ranks_gone = all(attempt.pods[member.name].over for member in trial.ranked_members())
            if not leaving.told or ranks_gone or clock.passed(epoch(leaving.since) + TOLD_PATIENCE):
                # One that has exited is left until its log has been read.
                for pod in attempt.pods.values():
                    if not pod.over:
                        world.pods.doom(pod, leaving.grace_seconds)
        elif attempt.uncreated and trial.handle:
            await launching.create_pods(world, trial, attempt)
        elif attempt.needs_labels and clock.passed(attempt.known_since + _LABEL_DELAY):
            await self._relabel(trial)
            attempt.needs_labels = False

    async def _relabel(self, trial: Trial) -> None:
        labels = {names.TRIAL_LABEL: trial.name, names.ATTEMPT_LABEL: str(trial.status.attempt)}
        namespace, pod = trial.owner.workload.namespace, trial.status.pods[0].name
        try:
            await self._world.api.patch(POD, namespace, pod, {"metadata": {"labels": labels}})
        except ApiError as error:
            if error.transient:
                raise
            logger.debug("%s: cannot label its pod: %s", trial, error)

    async def _withdraw(self, trial: Trial) -> None:
        """Its number stays taken until the TrialGroup is gone, so that nothing is drawn under its name."""
        job = trial.owner
        assert isinstance(job, Job)
        if job.trials.get(trial.index) is trial:
            await self._world.api.delete(TRIAL_GROUP, job.workload.namespace, trial.name)
            job.remove(trial)
            job.unsettled.discard(trial)
            self._world.owner_queue.wake(job)
            self._world.replan()
