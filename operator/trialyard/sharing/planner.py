"""The planning cycle: every demand against the ledger, pool by pool."""

from collections.abc import Sequence
from functools import partial

from trialyard.api.config import Config, Pool
from trialyard.api.status import Waiting
from trialyard.placement.finder import Finder
from trialyard.placement.layout import fitting
from trialyard.placement.ledger import Ledger
from trialyard.placement.reasons import Circumstances, explain
from trialyard.placement.shape import Shape
from trialyard.sharing.claimant import Claimant
from trialyard.sharing.demand import Demand, Plan
from trialyard.sharing.shares import Measures, pool_totals
from trialyard.sharing.turns import POLICIES, Memory, Turns


class Planner:
    def __init__(self, config: Config) -> None:
        self.ledger = Ledger()
        self.finder = Finder(self.ledger)
        self._memories: dict[str, Memory] = {}
        self._totals: dict[str, tuple[int, Measures]] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.config = config
        self.ledger.nodes.set_pools(config.pools)
        self._memories = {pool.name: self._memories.get(pool.name) or Memory() for pool in config.pools}

    def totals(self, pool: str) -> Measures:
        version = self.ledger.nodes.version
        if pool not in self._totals or self._totals[pool][0] != version:
            self._totals[pool] = version, pool_totals(self.ledger, pool)
        return self._totals[pool][1]

    def plan(self, demands: Sequence[Demand], now: float) -> Plan:
        """Books every slot that it returns."""
        plan, by_pool = Plan(), dict[str, list[Demand]]()
        self.finder.advance(now)
        for demand in demands:
            by_pool.setdefault(demand.shape.pool, []).append(demand)
        for name, members in by_pool.items():
            # A shape can outlive its pool for a moment, when the configuration changes.
            self._plan_pool(self.config.pool(name) or Pool(name=name), members, plan, now)
        self._forget_all_but(demands, plan)
        if plan.waits and (moment := self.finder.next_change()) is not None:
            pause = max(moment - now, 0)
            plan.again_in = pause if plan.again_in is None else min(plan.again_in, pause)
        return plan

    def _plan_pool(self, pool: Pool, demands: list[Demand], plan: Plan, now: float) -> None:
        memory = self._memories.get(pool.name) or Memory()
        claimants = [
            Claimant(demand, self.finder, memory.last_served.get(demand.owner, 0))
            for demand in demands
            if demand.waiting or demand.shape.elastic
        ]
        space = None
        if not claimants:
            memory.promised.clear()
            memory.owed.clear()
        elif pool.preemption or self.ledger.warm or self._any_room(claimants):
            turns = Turns(pool, demands, claimants, self.finder, self.totals(pool.name), memory, plan, now)
            turns.run()
            space = turns.space
            if turns.cut_short:
                plan.again_in = 0
        for claimant in claimants:
            if (left := claimant.demand.waiting - claimant.started) > 0:
                owner = claimant.demand.owner
                batch = 1 if claimant.started else min(claimant.demand.together, left)
                promised = owner in memory.promised
                short = claimant.demand.namespace in plan.short_of_quota
                ahead = space.ahead_of(claimant.demand, short) if space else None
                plan.waits[owner] = partial(
                    self._explain, pool, claimant.demand, left, batch, ahead, promised
                )

    def _any_room(self, claimants: list[Claimant]) -> bool:
        """A quick look, since in a full pool nearly every cycle ends here."""
        return any(map(self._may_fit, {each.shape.key: each.shape for each in claimants}.values()))

    def _may_fit(self, shape: Shape) -> bool:
        some_or_all = any if shape.elastic else all
        return any(
            some_or_all(
                fitting(ask, allowed, self.ledger.free).any()
                for ask, allowed in zip(layout.asks, layout.allowed, strict=True)
            )
            for layout in self.finder.layouts(shape)
        )

    def _explain(
        self, pool: Pool, demand: Demand, waiting: int, batch: int, ahead: Demand | None, promised: bool
    ) -> Waiting:
        precedence = f"{ahead.name_for(demand)}, which {POLICIES[pool.policy].precedence}" if ahead else None
        return explain(
            self.finder, demand.shape, pool, Circumstances(waiting, max(batch, 1), precedence, promised)
        )

    def _forget_all_but(self, demands: Sequence[Demand], plan: Plan) -> None:
        for owner in [owner for owner in self.ledger.marks if owner not in plan.waits]:
            del self.ledger.marks[owner]
        for memory in self._memories.values():
            if len(memory.last_served) + len(memory.search_again_at) > 2 * len(demands):
                owners = {demand.owner for demand in demands}
                memory.last_served = {
                    key: value for key, value in memory.last_served.items() if key in owners
                }
                memory.search_again_at.clear()
