"""One pass over a trial: decide, store, and only then make its pods match."""

import time
from collections.abc import Callable

from trialyard.api.config import Pool
from trialyard.controllers.launching import Launcher
from trialyard.controllers.log_follower import LogFollowers
from trialyard.controllers.pods import PodController
from trialyard.controllers.store import Store
from trialyard.model import trial_checks
from trialyard.model.clock import Clock
from trialyard.model.failures import Failed
from trialyard.model.refusals import Unplaced, cannot_start, idle_pods
from trialyard.model.trial import Attempt, Trial

# A warm pod's labels are for people, so they wait until the hand-over is done.
_LABEL_DELAY = 0.2


class TrialController:
    def __init__(
        self,
        store: Store,
        launcher: Launcher,
        pods: PodController,
        logs: LogFollowers,
        pool: Callable[[str], Pool],
    ) -> None:
        self._store, self._launcher, self._pods, self._logs, self._pool = store, launcher, pods, logs, pool

    async def reconcile(self, trial: Trial) -> None:
        if trial.workload.gone:
            return
        if trial.withdrawn:
            await self._launcher.remove_group(trial)
        elif trial.needs_group or (trial.attempt and trial.attempt.uncreated):
            async with self._launcher.turn(trial):
                await self._pass(trial)
        else:
            await self._pass(trial)

    async def _pass(self, trial: Trial) -> None:
        store = self._store
        if cannot_start(trial):
            store.apply(trial.workload, Unplaced(trial))
        if trial.needs_group:
            await self._launcher.create_group(trial)
        if trial.needs_owner:
            await self._launcher.set_owner(trial)
            trial.needs_owner = False
        clock = Clock(time.time())
        await self._decide(trial, clock)
        if trial.unstored and trial.status.phase.ended:
            # Before the write: a restarted operator does not look at an ended trial again.
            await self._launcher.remove_service(trial)
        if trial.unstored and clock.passed(store.write_due_at(trial)):
            await store.write_trial(trial)
        if trial.settled and not trial.workload.gone:
            self._pods.release(trial)
            if trial.attempt:
                await self._match_pods(trial, trial.attempt, clock)
        for pod, grace in idle_pods(trial):
            self._pods.delete(pod, grace)
        if trial.unstored and clock.passed(store.write_due_at(trial)):
            store.queues.trials.wake(trial)
        if (delay := clock.next_pass_in) is not None:
            store.queues.trials.wake(trial, delay)

    async def _decide(self, trial: Trial, clock: Clock) -> None:
        workload, attempt = trial.workload, trial.attempt
        for event in trial_checks.due(trial, clock, self._pool(workload.template.pool).start_timeout):
            if isinstance(event, Failed) and event.pod:
                event.log_tail = await self._logs.tail(event.pod)
                if trial.attempt is not attempt:
                    return
            self._store.apply(workload, event)

    async def _match_pods(self, trial: Trial, attempt: Attempt, clock: Clock) -> None:
        self._logs.follow(trial, attempt, clock)
        for pod, grace in trial_checks.pods_to_delete(trial, attempt, clock):
            self._pods.delete(pod, grace)
        if trial.status.leaving:
            return
        if attempt.uncreated and trial.uid:
            await self._launcher.create_pods(trial, attempt, self._pool(trial.workload.template.pool))
        elif attempt.needs_labels and clock.passed(attempt.known_since + _LABEL_DELAY):
            await self._launcher.relabel(trial)
            attempt.needs_labels = False
