"""The planning cycle: every demand against the ledger, pool by pool."""

from collections.abc import Sequence
from functools import partial

from trialyard.api.config import Config, Pool
from trialyard.api.status import Waiting
from trialyard.placement.finder import TRIAL_USES, Finder
from trialyard.placement.layout import fitting
from trialyard.placement.ledger import Ledger
from trialyard.placement.shape import DemandKey, Shape
from trialyard.placement.wait_reasons import Explainer, WaitContext
from trialyard.sharing.demand import Demand, Growth, Plan, Start
from trialyard.sharing.explanations import Explanations
from trialyard.sharing.limits import limit_of
from trialyard.sharing.pool_cycle import POLICIES, PoolCycle, PoolState
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import Measures, measure_found, pool_totals


class Planner:
    def __init__(self, config: Config) -> None:
        self.ledger = Ledger()
        self.finder = Finder(self.ledger)
        self._pool_states: dict[str, PoolState] = {}
        self._totals: dict[str, tuple[int, Measures]] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.config = config
        self.ledger.nodes.set_pools(config.pools)
        self.ledger.devices.refresh()
        self._pool_states = {
            pool.name: self._pool_states.get(pool.name) or PoolState() for pool in config.pools
        }

    def totals(self, pool: str) -> Measures:
        version = self.ledger.nodes.version
        if pool not in self._totals or self._totals[pool][0] != version:
            self._totals[pool] = version, pool_totals(self.ledger, pool)
        return self._totals[pool][1]

    def plan(self, demands: Sequence[Demand], now: float) -> Plan:
        """Books every slot and warm pod that it returns, and nothing if it raises."""
        plan, by_pool = Plan(), dict[str, list[Demand]]()
        self.finder.advance(now)
        for demand in demands:
            by_pool.setdefault(demand.shape.pool, []).append(demand)
        waiting: set[DemandKey] = set()
        with self.ledger.all_or_nothing():
            for name, members in by_pool.items():
                # A shape can outlive its pool for a moment, when the configuration changes.
                waiting |= self._plan_pool(self.config.pool(name) or Pool(name=name), members, plan, now)
        self._forget_all_but(demands, waiting)
        if plan.waits and (moment := self.finder.next_change()) is not None:
            pause = max(moment - now, 0)
            plan.again_in = pause if plan.again_in is None else min(plan.again_in, pause)
        return plan

    def _allowed_at_once(self, shape: Shape) -> int | None:
        """How many trials its namespace's quotas and its limit in the pool allow. None for any number."""
        ledger, pool = self.ledger, self.config.pool(shape.pool)
        limit = limit_of(pool, shape.namespace) if pool else {}
        if not (limit or ledger.quotas.apply_to(shape.namespace)):
            return None
        allowed = []
        for layout in self.finder.layouts(shape) if ledger.nodes.size else ():
            found = self.finder.sample(layout, self.finder.whole_room(shape, ledger.room(*TRIAL_USES)))
            size, services = measure_found(ledger, found), int(layout.pods > 1 or shape.elastic)
            bounds = [most // size[each] for each, most in limit.items() if size.get(each)]
            by_quota = ledger.quotas.most(shape.namespace, layout.charges(found.placements), services)
            if not bounds and by_quota is None:
                return None
            allowed.append(min(bounds if by_quota is None else [*bounds, by_quota]))
        return max(allowed, default=None)

    def fits_at_once(self, shape: Shape, on_nodes: int | None = None) -> int:
        """`on_nodes` is the finder's count, where that is known."""
        trials = self.finder.fits_at_once(shape) if on_nodes is None else on_nodes
        allowed = self._allowed_at_once(shape)
        return trials if allowed is None else min(trials, allowed)

    def release(self, start: Start | Growth) -> None:
        """Gives back the slots or the warm pod of a trial that could not be started."""
        for slot in start.slots:
            self.ledger.release(slot)
        if isinstance(start, Start) and start.warm_pod:
            self.ledger.set_warm(start.shape.namespace, start.warm_pod, True)

    def _plan_pool(self, pool: Pool, demands: list[Demand], plan: Plan, now: float) -> set[DemandKey]:
        """Returns the demands that still wait."""
        state = self._pool_states.get(pool.name) or PoolState()
        queue = [
            QueuedDemand(demand, self.finder, state.last_served.get(demand.owner, 0))
            for demand in demands
            if demand.waiting or demand.shape.elastic
        ]
        pool_room = None
        if not queue:
            state.promised.clear()
            state.owed.clear()
        elif pool.preemption or self.ledger.warm or self._any_room(queue):
            # Where all else is equal, as between one job's shapes, they take turns.
            in_turn = sorted(queue, key=lambda each: state.shape_last_served.get(each.demand.key, 0))
            cycle = PoolCycle(pool, demands, in_turn, self.finder, self.totals(pool.name), state, plan, now)
            cycle.run()
            pool_room = cycle.pool_room
            if cycle.cut_short:
                plan.again_in = 0
        waiting = [queued for queued in queue if queued.demand.waiting > queued.started]
        explain = partial(self._explain, pool, Explanations(self.finder, self.config, pool, demands))
        for queued in waiting:
            demand, left = queued.demand, queued.demand.waiting - queued.started
            batch = 1 if queued.started else min(demand.together, left)
            ahead = pool_room.ahead_of(demand, demand.namespace in plan.short_of_quota) if pool_room else None
            wait = partial(explain, demand, left, batch, ahead, demand.key in state.promised)
            plan.waits.setdefault(demand.owner, wait)
        return {queued.demand.key for queued in waiting}

    def _any_room(self, queue: list[QueuedDemand]) -> bool:
        """A quick look, since in a full pool nearly every cycle ends here."""
        return any(map(self._may_fit, {each.shape.key: each.shape for each in queue}.values()))

    def _may_fit(self, shape: Shape) -> bool:
        some_or_all, room = any if shape.elastic else all, self.finder.whole_room(shape, self.ledger.free)
        return any(
            some_or_all(
                fitting(ask, allowed, room).any()
                for ask, allowed in zip(layout.asks, layout.allowed, strict=True)
            )
            for layout in self.finder.layouts(shape)
        )

    def _explain(
        self,
        pool: Pool,
        explanations: Explanations,
        demand: Demand,
        waiting: int,
        batch: int,
        ahead: Demand | None,
        promised: bool,
    ) -> Waiting:
        precedence = f"{ahead.name_for(demand)}, which {POLICIES[pool.policy].precedence}" if ahead else None
        batch = max(batch, 1)
        context = WaitContext(
            waiting + demand.held_back,
            batch,
            precedence,
            promised,
            limit=partial(explanations.limit, demand, batch),
            share=partial(explanations.share, demand),
            other_pool=partial(explanations.other_pool, demand, batch),
        )
        return Explainer(self.finder, demand.shape, pool, context).explain()

    def _forget_all_but(self, demands: Sequence[Demand], waiting: set[DemandKey]) -> None:
        for key in self.ledger.marks.keys() - waiting:
            del self.ledger.marks[key]
        for state in self._pool_states.values():
            if len(state.shape_last_served) + len(state.search_again_at) > 2 * len(demands):
                served = state.shape_last_served
                state.shape_last_served = {
                    each.key: served[each.key] for each in demands if each.key in served
                }
                owners = {demand.owner for demand in demands}
                state.last_served = {key: value for key, value in state.last_served.items() if key in owners}
                state.search_again_at.clear()
