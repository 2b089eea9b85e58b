"""Warm pods: a finished trial's pod, kept for its job's next one."""

import time

from trialyard.api.units import seconds
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.pod import Pod
from trialyard.controllers.state.trial import Stage, Trial
from trialyard.controllers.world import World

_MOST_STORED_AHEAD = 16
# Storing the next trial waits until the hand-overs of the moment are done.
_AFTER_HANDOVER = 0.1


def keep(world: World, job: Job, pod: Pod, last_trial: Trial | None) -> None:
    pod.kept = True
    job.warm[pod] = time.time(), last_trial
    world.placer.set_warm(pod.namespace, pod.name, True)
    world.owner_queue.wake(job, _AFTER_HANDOVER)
    world.replan()


def retire(world: World, owner: Owner, pod: Pod) -> None:
    if owner.warm.pop(pod, None):
        world.pods.doom(pod)
        world.placer.set_warm(pod.namespace, pod.name, False)


def expire(world: World, job: Job, clock: Clock) -> None:
    idle = list(job.warm.items())
    if not (job.ending or job.finished or job.suspended):
        # Members at PBT's barrier all go on soon, however long the slowest takes.
        at_barrier = job.count(Stage.PAUSED) if job.scheduler.is_population else 0
        timeout = seconds(job.spec.warm_pods.idle_timeout)
        spare = idle[: max(0, len(idle) - max(job.spec.warm_pods.reserve, at_barrier))]
        idle = [(pod, kept) for pod, kept in spare if clock.passed(kept[0] + timeout)]
    for pod, _ in idle:
        retire(world, job, pod)


def store_ahead(world: World, job: Job) -> None:
    """Takes a write off each hand-over, where drawing a trial early cannot change what is drawn."""
    draws_blindly = not (job.search.adaptive or job.scheduler.needs_checkpoints)
    if job.uses_sdk and draws_blindly and not (job.ending or job.finished or job.suspended):
        wanted = min(job.count(Stage.RUNNING), _MOST_STORED_AHEAD) - job.count(Stage.QUEUED)
        for _ in range(min(wanted, job.undrawn)):
            world.trial_queue.wake(job.draw(time.time()))


def withdraw_unneeded(world: World, job: Job) -> None:
    for trial in list(job.among(Stage.QUEUED, Stage.BACKING_OFF)):
        if trial.status.attempt == 0 and (job.ending or job.suspended or trial.index >= job.total):
            trial.withdrawn = True
            job.refile(trial)
            world.trial_queue.wake(trial)
