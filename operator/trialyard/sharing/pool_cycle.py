"""One pool's part of a cycle: each demand in turn gets room, has it held, or waits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from trialyard.api.config import Pool
from trialyard.api.units import seconds
from trialyard.placement.entries import Entry
from trialyard.placement.finder import Finder, Found
from trialyard.placement.layout import Layout
from trialyard.placement.pods import Use
from trialyard.placement.shape import DemandKey
from trialyard.sharing.demand import Demand, Growth, Plan, Reclaim, Start
from trialyard.sharing.fairshare import FairShare
from trialyard.sharing.fifo import Fifo
from trialyard.sharing.policy import Policy, Protection
from trialyard.sharing.pool_room import PoolRoom
from trialyard.sharing.preemption import Choice, Preemption
from trialyard.sharing.queued_demand import ElasticTrial, QueuedDemand
from trialyard.sharing.shares import Measures, Shares, measure_found, measure_pods

# By their names in a pool's `policy`.
POLICIES: dict[str, type[Policy]] = {"fairshare": FairShare, "fifo": Fifo}

# A cycle runs on the operator's one thread, so a long one is cut short and goes on in the next.
_MOST_EFFORT = 200
_EFFORT_OF_PREEMPTING = 5
# A vain search among more victims than this is not repeated with every event.
_MANY_VICTIMS, _SEARCH_PAUSE = 64, 1.0


class Outcome(Enum):
    STARTED = auto()
    # Its room is on the way: pods there are leaving.
    HELD = auto()
    # Its room is held, but running trials must end first.
    KEPT = auto()
    BLOCKED = auto()


@dataclass(slots=True)
class PoolState:
    """What one pool's cycles hand on. Losing it, as a restart does, costs at most a place in line."""

    # Steps for which pods were made to leave. They go first, so that nobody else gets that room.
    promised: Counter[DemandKey] = field(default_factory=Counter)
    # Demands for which a place is kept. They go first too, for one step.
    owed: dict[DemandKey, None] = field(default_factory=dict)
    last_served: dict[str, int] = field(default_factory=dict)
    shape_last_served: dict[DemandKey, int] = field(default_factory=dict)
    starts: int = 0
    search_again_at: dict[DemandKey, float] = field(default_factory=dict)


@dataclass
class PoolCycle:
    _pool: Pool
    _demands: Sequence[Demand]
    _queue: Sequence[QueuedDemand]
    _finder: Finder
    _totals: Measures
    _state: PoolState
    _plan: Plan
    _now: float

    def __post_init__(self) -> None:
        self.pool_room = PoolRoom(self._finder, self._pool, self._demands)
        self.cut_short = False
        self._ledger = self._finder.ledger
        self._shares = Shares(self._ledger, self._pool, self._totals, self._demands)
        self._policy = POLICIES[self._pool.policy](self._pool, self._queue, self._shares, self.pool_room)
        self._preemption = (
            Preemption(self._demands, self._policy, self._shares, self.pool_room, self._now)
            if self._pool.preemption
            else None
        )
        self._contested = len({each.demand.owner for each in self._queue if each.demand.waiting}) > 1
        self._effort = 0
        self._stuck: set[tuple[str, str, int]] = set()
        self._reclaims: dict[tuple[str, str], Reclaim] = {}
        self._made_room = False

    def run(self) -> None:
        state, by_key = self._state, {each.demand.key: each for each in self._queue}
        promised, owed = state.promised, state.owed
        state.promised, state.owed = Counter(), {}
        for key, steps in promised.items():
            for _ in range(steps):
                queued = by_key.get(key)
                outcome = self._get_room(queued) if queued and queued.wants_more() else Outcome.BLOCKED
                if outcome is Outcome.BLOCKED:
                    break
                state.promised[key] += outcome is Outcome.HELD
        for key in owed:
            queued = by_key.get(key)
            # A promise that was kept above has settled the debt.
            if queued and queued.waiting and key not in promised:
                queued.owed = True
                state.promised[key] = int(self._take_turn(queued) is Outcome.HELD)
                queued.owed = False
        state.promised = +state.promised
        for queued in self._policy.line():
            if self._effort >= _MOST_EFFORT:
                self.cut_short = True
                break
            if self._take_turn(queued) is Outcome.BLOCKED:
                queued.give_up()
        self._finish()

    def _take_turn(self, queued: QueuedDemand) -> Outcome:
        demand, equivalence = queued.demand, queued.equivalence
        if equivalence in self._stuck:
            return Outcome.BLOCKED
        self._made_room = False
        outcome = self._get_room(queued)
        if outcome is Outcome.BLOCKED and self._preemption:
            outcome = self._preempt(queued, self._preemption)
        if self._made_room:
            self._state.promised[demand.key] += 1
        if outcome is Outcome.BLOCKED and queued.waiting and len(self._queue) > 1:
            outcome = self._keep_room(queued)
        if outcome is Outcome.BLOCKED and equivalence:
            self._stuck.add(equivalence)
        return outcome

    def _keep_room(self, queued: QueuedDemand) -> Outcome:
        found = self._policy.keep_room(queued)
        if found is None:
            return Outcome.BLOCKED
        self.pool_room.hold(queued.demand, found)
        self._shares.keep(queued.demand, measure_found(self._ledger, found))
        self._state.owed[queued.demand.key] = None
        queued.advance(found)
        return Outcome.KEPT

    def _get_room(self, queued: QueuedDemand) -> Outcome:
        pool_room, ledger = self.pool_room, self._ledger
        if queued.waiting and queued.batch == 1 and self._reuse_warm_pod(queued):
            return Outcome.STARTED
        short_of_quota = False
        for found in queued.find(pool_room.now()):
            if not pool_room.within_quota_now(queued, found):
                short_of_quota = True
                self._plan.short_of_quota.add(queued.demand.namespace)
            elif queued.growing and queued.next_to_grow.held:
                self._hold(queued, found)
                return Outcome.HELD
            else:
                self._start(queued, found)
                return Outcome.STARTED
        # With nobody to hold it against, room that is on its way can simply be waited for.
        if (ledger.leaving or short_of_quota) and (ledger.warm or self._preemption or len(self._queue) > 1):
            for found in queued.find(pool_room.without(Use.LEAVING)):
                if pool_room.within_quota(queued, found, ledger.leaving):
                    self._hold(queued, found)
                    return Outcome.HELD
        if ledger.warm:
            for found in queued.find(pool_room.soon()):
                if pool_room.within_quota(queued, found, ledger.idle()):
                    self._clear_and_hold(queued, found)
                    return Outcome.HELD
        return Outcome.BLOCKED

    def _reuse_warm_pod(self, queued: QueuedDemand) -> bool:
        account = self._ledger.accounts.get(queued.demand.owner)
        for entry in list(account.warm) if account else ():
            layout = self._finder.layouts(queued.shape)[0]
            if not _has_size(entry, layout):
                continue
            if not layout.any_allowed[entry.node] or self.pool_room.is_past_limit(entry):
                # Its node has been cordoned or has left the pool, or the limit has been lowered.
                self._retire(entry)
            elif self.pool_room.can_spare(entry):
                self._ledger.set_use(entry, Use.TRIAL)
                entry.earned = self._contested
                self._plan.starts.append(Start(queued.demand.owner, warm_pod=entry.name, shape=queued.shape))
                self._shares.add(queued.demand, measure_pods(self._ledger, [(entry.node, entry.requests)]))
                self._served(queued, 1)
                queued.advance(None)
                return True
        return False

    def _start(self, queued: QueuedDemand, found: Found) -> None:
        shape, layout = queued.shape, found.layout
        self.pool_room.limits.add(shape.namespace, measure_found(self._ledger, found))
        if queued.growing:
            elastic = queued.next_to_grow
            elastic.slots += self._finder.book(shape, layout, found.pods(), dict(elastic.missing[-1:]))
            self._served(queued, 0)
            self._count(queued, found)
            return
        self._served(queued, len(found.placements))
        self._count(queued, found)
        for placement in found.placements:
            slots = self._finder.book(shape, layout, placement)
            for slot in slots:
                self._ledger.booking(slot).earned = self._contested
            if shape.elastic:
                # It may grow before the cycle ends, and then starts with those pods too.
                nodes = {(slot.bundle, slot.index): self._ledger.nodes.position[slot.node] for slot in slots}
                queued.add_elastic(None, nodes).slots.extend(slots)
            else:
                self._plan.starts.append(Start(shape.owner, slots, shape=shape))

    def _served(self, queued: QueuedDemand, trials: int) -> None:
        queued.started += trials
        self._effort += trials
        self._state.starts += 1
        queued.last_served = self._state.last_served[queued.demand.owner] = self._state.starts
        self._state.shape_last_served[queued.demand.key] = self._state.starts

    def _count(self, queued: QueuedDemand, found: Found) -> None:
        self._shares.add(queued.demand, measure_found(self._ledger, found))
        queued.advance(found)

    def _hold(self, queued: QueuedDemand, found: Found) -> None:
        if queued.waiting and queued.shape.elastic:
            queued.expect(found)
        self.pool_room.hold(queued.demand, found)
        self._count(queued, found)

    def _clear_and_hold(self, queued: QueuedDemand, found: Found) -> None:
        """Retires the warm pods that are in the way, for their room or for their quota."""
        pool_room, ledger = self.pool_room, self._ledger
        wanted: dict[int, Counter[str]] = {}
        for bundle, node in found.pods():
            wanted.setdefault(node, Counter()).update(dict(found.layout.requests(bundle, node)))
        for entry in list(ledger.warm):
            amounts = wanted.get(entry.node, Counter())
            if any(
                amounts[resource] and pool_room.spare(resource, entry.node, Use.LEAVING) < amounts[resource]
                for resource, _ in entry.requests
            ):
                self._retire(entry)
        if self._finder.has_rules(queued.shape):
            self._retire_for_rules(queued, found)
        for entry in [each for each in ledger.warm if each.namespace == queued.demand.namespace]:
            if pool_room.within_quota(queued, found, ledger.leaving):
                break
            self._retire(entry)
        self._hold(queued, found)
        self._made_room = True

    def _retire_for_rules(self, queued: QueuedDemand, found: Found) -> None:
        """Those without which a scheduling rule would allow the place."""
        room = self.pool_room.soon()
        for entry in [each for each in self._ledger.warm if each.counts]:
            room.add(entry.node, entry.counts, -1)
            if not self._finder.admits(queued.shape, found, room):
                room.add(entry.node, entry.counts)
                self._retire(entry)

    def _retire(self, entry: Entry) -> None:
        self._ledger.expect_gone(entry, self._now)
        self._plan.retired.append((entry.namespace, entry.name))

    def _preempt(self, queued: QueuedDemand, preemption: Preemption) -> Outcome:
        key, grace = queued.demand.key, seconds(self._pool.reclaim_grace_period)
        if (pause := self._state.search_again_at.get(key, 0) - self._now) > 0:
            self._plan.again_in = min(self._plan.again_in or pause, pause)
            return Outcome.BLOCKED
        candidates = preemption.candidates(queued, grace)
        choice = preemption.choose(queued, candidates)
        if choice is None:
            if len(candidates) > _MANY_VICTIMS:
                self._state.search_again_at[key] = self._now + _SEARCH_PAUSE
            return Outcome.BLOCKED
        self._reclaim(queued.demand, choice, preemption, grace)
        self._clear_and_hold(queued, choice.found)
        self._effort += _EFFORT_OF_PREEMPTING
        return Outcome.HELD

    def _reclaim(self, taker: Demand, choice: Choice, preemption: Preemption, grace: float) -> None:
        for victim, reason in choice.victims:
            self._shares.add(victim.demand, preemption.loss(victim), -1)
            for entry in preemption.running_pods(victim):
                self._ledger.expect_gone(entry, self._now + grace)
            key = (victim.demand.owner, victim.trial)
            earlier = self._reclaims[key].pods if key in self._reclaims else ()
            pods = (*earlier, victim.entries[0].name) if victim.protection is Protection.SURPLUS else ()
            message = (
                f"Reclaimed for {taker.name_for(victim.demand)}, which {reason} in pool {self._pool.name}"
            )
            self._reclaims[key] = Reclaim(*key, pods, message)

    def _finish(self) -> None:
        self._plan.reclaims += self._reclaims.values()
        for queued in self._queue:
            for elastic in queued.elastic_trials:
                if not elastic.held:
                    self._hand_over(queued.demand, elastic)

    def _hand_over(self, demand: Demand, elastic: ElasticTrial) -> None:
        owner = demand.owner
        slots = tuple(sorted(elastic.slots, key=lambda slot: (slot.bundle, slot.index)))
        if elastic.trial is None:
            self._plan.starts.append(Start(owner, slots, shape=demand.shape))
        elif (owner, elastic.trial) in self._reclaims:
            for slot in slots:
                self._ledger.release(slot)
                self.cut_short = True
        elif slots:
            self._plan.growths.append(Growth(owner, elastic.trial, slots))


def _has_size(warm: Entry, layout: Layout) -> bool:
    need = layout.needs[0]
    if warm.need:
        return (warm.need.quantities, warm.need.gpu) == (need.quantities, need.gpu)
    return Counter(dict(warm.requests)) >= Counter(dict(layout.requests(0, warm.node)))
