"""Removes checkpoints that nothing refers to, through a short pod on the shared volume."""

import asyncio
import logging
import time

from trialyard.controllers.rules import retention
from trialyard.controllers.rules.clock import Clock
from trialyard.controllers.state.job import Job
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Trial
from trialyard.controllers.world import World
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import POD
from trialyard.manifests.volume_pods import Removal, cleanup_pod

logger = logging.getLogger(__name__)

_FEWEST_ATTEMPTS = 4
_TRIALS_A_POD = 1000
_PATIENCE = 600.0
_RETRY_SECONDS = 10.0
# Where no rule saves at every decision little piles up, and a pod for every few short trials would cost more.
_UNHURRIED_SECONDS = 60.0


def sweep_if_due(world: World, owner: Owner, clock: Clock) -> None:
    keeping = owner.housekeeping
    if owner.layout is None or keeping.task or (owner.finished and keeping.gave_up):
        return
    if not owner.finished:
        hurried = owner.scheduler.needs_checkpoints
        if keeping.attempts_since < max(_FEWEST_ATTEMPTS, owner.holding):
            return
        if not (hurried or clock.passed(max(owner.created, keeping.swept_at) + _UNHURRIED_SECONDS)):
            return
    if owner.unsettled and owner.finished:
        return
    if keeping.failures and not clock.passed(keeping.swept_at + _RETRY_SECONDS * keeping.failures):
        return
    keeping.attempts_since = 0
    if sweeps := _due(owner):
        keeping.task = world.spawn(_run(world, owner, sweeps))
    elif owner.finished and isinstance(owner, Job):
        owner.status.swept = True


def _due(owner: Owner) -> dict[Trial, Removal]:
    best, untidy = owner.best_candidates(), owner.housekeeping.untidy
    sweeps = {}
    for trial, last in list(untidy.items()):
        sweep = retention.sweep_of(trial, best)
        may_have_saved = trial.status.sdk or trial.deleted or owner.scheduler.needs_checkpoints
        # What the best trial keeps, or a population shares, can fall out of use with no change to the trial.
        may_change = bool(sweep.keep) and (trial in best or owner.scheduler.is_population)
        if not may_have_saved or (sweep == last and trial.settled and not may_change):
            del untidy[trial]
        elif sweep != last and trial.settled and sweep.through_attempt:
            sweeps[trial] = sweep
            if len(sweeps) == _TRIALS_A_POD:
                break
    return sweeps


async def _run(world: World, owner: Owner, sweeps: dict[Trial, Removal]) -> None:
    keeping, workload = owner.housekeeping, owner.workload
    node = next((trial.status.nodes[0] for trial in sweeps if trial.status.nodes), None)
    pod = world.pods.expect(workload.namespace, f"{workload.stem}-cleanup-{time.time_ns() // 10**6:x}")
    pod.kept = True
    try:
        await world.api.create(
            POD,
            pod.namespace,
            cleanup_pod(
                workload, pod.name, list(sweeps.values()), node, like_trial=keeping.failures % 2 == 1
            ),
        )
        async with asyncio.timeout(_PATIENCE):
            await pod.changed.until(lambda: not pod.usable)
        problem = None if pod.exit_code == 0 else f"pod {pod.name} ended with exit code {pod.exit_code}"
    except ApiError as error:
        problem = error.message
    except TimeoutError:
        view = pod.view
        problem = f"pod {pod.name} did not finish: {view and (view.trouble or view.unschedulable)}"
    world.pods.doom(pod)
    keeping.task, keeping.swept_at = None, time.time()
    if problem is None:
        keeping.failures = 0
        keeping.untidy.update(sweeps)
    else:
        keeping.failures += 1
        keeping.attempts_since += len(sweeps)
        logger.warning("%s: cannot remove old checkpoints: %s", owner, problem)
        world.events.post(
            owner.handle, "CleanupFailed", f"old checkpoints were not removed: {problem}", warning=True
        )
    world.owner_queue.wake(owner)
