"""What a pool adds to a wait's message: its limits, its shares, and where else a trial would fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from trialyard.api.config import Config, Pool
from trialyard.placement.amounts import CPU, GPU, figure
from trialyard.placement.english import counted
from trialyard.placement.finder import TRIAL_USES, Finder
from trialyard.placement.pods import Use
from trialyard.placement.shape_builder import forbidden_pod
from trialyard.sharing.demand import Demand
from trialyard.sharing.limits import Limits, limit_of
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import NOTHING, capacity_of, in_units, measure_found

_PLURALS = {GPU: "GPUs", CPU: "CPUs"}
_SLACK = 1e-9


def amount(resource: str, measure: float) -> str:
    return figure(resource, in_units(resource, measure) if resource == GPU else measure)


class Explanations:
    """Made for each cycle. It works nothing out until it is asked, and names no other namespace."""

    def __init__(self, finder: Finder, config: Config, pool: Pool, demands: Sequence[Demand]) -> None:
        self._finder, self._ledger = finder, finder.ledger
        self._config, self._pool, self._demands = config, pool, demands
        self._limits = Limits(finder.ledger, pool)

    def limit(self, demand: Demand, batch: int) -> list[str]:
        excess = self._limits.lasting_excess(self._finder, demand.shape, batch)
        if excess is None:
            return []
        resource = excess.resource
        needed, held, limit = (amount(resource, each) for each in excess[1:])
        who = f"{batch} trials together need" if batch > 1 else "a trial needs"
        allows = f"pool {self._pool.name} allows namespace {demand.namespace} {limit} {resource}"
        if excess.needed > excess.limit:
            return [f"{allows}, and {who} {needed}", "ask for less, or for a higher limit"]
        remedy = "it starts when other trials of the namespace end, or the limit is raised"
        return [f"{allows}, of which it holds {held}, and {who} {needed}", remedy]

    def share(self, demand: Demand) -> list[str]:
        standing = self._standing(demand) if self._pool.policy == "fairshare" else None
        times = "once" if demand.preemptions == 1 else counted(demand.preemptions, "time")
        if not demand.preemptions:
            return [standing] if standing else []
        return [f"{standing}; preempted {times}" if standing else f"it was preempted {times}"]

    def other_pool(self, demand: Demand, batch: int) -> list[str]:
        """For a trial that fits no node of its own pool."""
        if len(self._config.pools) == 1:
            return []
        fitting = next((pool for pool in self._config.pools if self._would_run(demand, batch, pool)), None)
        its_own = f"its pool is {self._pool.name}"
        if fitting is None:
            return [f"{its_own}, and it would fit no other that is open to it"]
        return [f"{its_own}; it would fit in pool {fitting.name}, with `pool: {fitting.name}`"]

    def _would_run(self, demand: Demand, batch: int, pool: Pool) -> bool:
        shape, limit = replace(demand.shape, pool=pool.name), limit_of(pool, demand.namespace)
        if pool.name == self._pool.name or not pool.admits(demand.namespace):
            return False
        room = self._ledger.room(Use.FOREIGN, *TRIAL_USES)
        return any(
            all(most >= measure_found(self._ledger, found).get(each, 0) for each, most in limit.items())
            and not forbidden_pod(replace(shape, cuts=(found.layout.needs,)), self._config)
            for found in self._finder.find(shape, room, batch)
        )

    def _standing(self, demand: Demand) -> str | None:
        """Its namespace's share or, where that has the pool to itself, its own."""
        jobs, weights = self._active, self._pool.weights
        if demand.namespace not in jobs:
            return None
        if len(jobs) > 1:
            held, who = self._held[demand.namespace], "your namespace holds"
            part = weights.get(demand.namespace, 1.0) / sum(weights.get(each, 1.0) for each in jobs)
        elif len(jobs[demand.namespace]) > 1:
            account, who = self._ledger.accounts.get(demand.owner), "this job holds"
            held, part = Counter(account.measures if account else NOTHING), 1 / len(jobs[demand.namespace])
        else:
            return None
        size, totals = QueuedDemand(demand, self._finder, 0).size(), self._totals
        if not totals:
            return None
        resource = max(totals, key=lambda each: ((held[each] + size.get(each, 0)) / totals[each], each))
        has, due, step = held[resource], totals[resource] * part, size.get(resource, 0)
        of_all = f"of {amount(resource, totals[resource])} {_PLURALS.get(resource, resource)}"
        if has and abs(has - due) < max(step - _SLACK * due, 1):
            return f"you are at your share, {amount(resource, has)} {of_all}"
        side = "above" if has > due else "below"
        return f"you are {side} your share of {amount(resource, due)} {of_all}: {who} {amount(resource, has)}"

    @cached_property
    def _totals(self) -> dict[str, int]:
        return capacity_of(self._ledger, self._pool.name)

    @cached_property
    def _active(self) -> dict[str, set[str]]:
        """By namespace, the owners that hold room or wait for it."""
        active: dict[str, set[str]] = {}
        for demand in self._demands:
            if demand.waiting or demand.owner in self._ledger.accounts:
                active.setdefault(demand.namespace, set()).add(demand.owner)
        return active

    @cached_property
    def _held(self) -> dict[str, Counter[str]]:
        held = {namespace: Counter[str]() for namespace in self._active}
        for namespace, owners in self._active.items():
            for account in filter(None, map(self._ledger.accounts.get, owners)):
                held[namespace].update(account.measures)
        return held
