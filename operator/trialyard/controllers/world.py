"""What the controllers share."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field

from trialyard.api.config import Config, Pool
from trialyard.controllers.placing.placer import Placer
from trialyard.controllers.pods import PodKeeper
from trialyard.controllers.queue import Signal, WorkQueue
from trialyard.controllers.state.owner import Owner
from trialyard.controllers.state.trial import Trial
from trialyard.controllers.turnstile import Turnstile
from trialyard.kube.client import Api
from trialyard.kube.events import EventPoster
from trialyard.metrics import Metrics

# Opening a log costs a TLS handshake, and thousands at once keep the loop from renewing the Lease.
_RUNNING_LOG_SECONDS = 0.01
# Sooner, and in a queue of its own, because the trial's end waits for it.
_ENDED_LOG_SECONDS = 0.005


@dataclass(eq=False)
class World:
    api: Api
    config: Config
    placer: Placer
    pods: PodKeeper
    events: EventPoster
    metrics: Metrics
    # By UID. `active` leaves out the finished ones, so that a planning cycle does not pay for them.
    owners: dict[str, Owner] = field(default_factory=dict)
    active: dict[str, Owner] = field(default_factory=dict)
    trial_queue: WorkQueue[Trial] = field(default_factory=WorkQueue)
    owner_queue: WorkQueue[Owner] = field(default_factory=WorkQueue)
    running_logs: Turnstile = field(default_factory=lambda: Turnstile(_RUNNING_LOG_SECONDS))
    ended_logs: Turnstile = field(default_factory=lambda: Turnstile(_ENDED_LOG_SECONDS))
    needs_plan: bool = True
    plan_signal: Signal = field(default_factory=Signal)
    running_trials: int = 0
    tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def replan(self) -> None:
        self.needs_plan = True
        self.plan_signal.fire()

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Starts a task that ends when this replica stops leading, if not before."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def pool_of(self, owner: Owner) -> Pool:
        """A pool that has left the configuration goes on with the defaults, for the trials that still run."""
        name = owner.workload.template.pool
        return self.config.pool(name) or Pool(name=name)
