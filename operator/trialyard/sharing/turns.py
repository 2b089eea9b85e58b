"""One pool's part of a cycle: each claimant in turn gets room, has it held, or waits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from trialyard.api.config import Pool
from trialyard.api.units import seconds
from trialyard.placement.finder import Finder, Found
from trialyard.placement.ledger import Entry
from trialyard.placement.pods import Use
from trialyard.sharing.claimant import Claimant, Sprout
from trialyard.sharing.demand import Demand, Growth, Plan, Reclaim, Start
from trialyard.sharing.fairshare import FairShare
from trialyard.sharing.fifo import Fifo
from trialyard.sharing.policy import Policy, Tenure
from trialyard.sharing.preemption import Preemption, Taking
from trialyard.sharing.shares import Measures, Shares, measure_found, measure_pods
from trialyard.sharing.space import Space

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
class Memory:
    """What one pool's cycles hand on. Losing it, as a restart does, costs at most a place in line."""

    # Steps for which pods were made to leave. They go first, so that nobody else gets that room.
    promised: Counter[str] = field(default_factory=Counter)
    # Owners for whom a place is kept. They go first too, for one step.
    owed: dict[str, None] = field(default_factory=dict)
    last_served: dict[str, int] = field(default_factory=dict)
    starts: int = 0
    search_again_at: dict[str, float] = field(default_factory=dict)


class Turns:
    def __init__(
        self,
        pool: Pool,
        demands: Sequence[Demand],
        claimants: Sequence[Claimant],
        finder: Finder,
        totals: Measures,
        memory: Memory,
        plan: Plan,
        now: float,
    ) -> None:
        self.space = Space(finder, demands)
        self.cut_short = False
        self._pool = pool
        self._claimants = claimants
        self._finder = finder
        self._ledger = finder.ledger
        self._memory = memory
        self._plan = plan
        self._now = now
        self._shares = Shares(self._ledger, pool, totals, demands)
        self._policy = POLICIES[pool.policy](pool, claimants, self._shares, self.space)
        self._preemption = (
            Preemption(demands, self._policy, self._shares, self.space, totals, now)
            if pool.preemption
            else None
        )
        self._contested = sum(bool(each.demand.waiting) for each in claimants) > 1
        self._effort = 0
        self._stuck: set[tuple[str, str, int]] = set()
        self._reclaims: dict[tuple[str, str], Reclaim] = {}
        self._made_room = False

    def run(self) -> None:
        memory, by_owner = self._memory, {each.demand.owner: each for each in self._claimants}
        promised, owed = memory.promised, memory.owed
        memory.promised, memory.owed = Counter(), {}
        for owner, steps in promised.items():
            for _ in range(steps):
                claimant = by_owner.get(owner)
                outcome = self._get_room(claimant) if claimant and claimant.wants_more() else Outcome.BLOCKED
                if outcome is Outcome.BLOCKED:
                    break
                memory.promised[owner] += outcome is Outcome.HELD
        for owner in owed:
            claimant = by_owner.get(owner)
            # A promise that was kept above has settled the debt.
            if claimant and claimant.waiting and owner not in promised:
                claimant.owed = True
                memory.promised[owner] = int(self._take_turn(claimant) is Outcome.HELD)
                claimant.owed = False
        memory.promised = +memory.promised
        for claimant in self._policy.line():
            if self._effort >= _MOST_EFFORT:
                self.cut_short = True
                break
            if self._take_turn(claimant) is Outcome.BLOCKED:
                claimant.give_up()
        self._finish()

    def _take_turn(self, claimant: Claimant) -> Outcome:
        demand, likeness = claimant.demand, claimant.likeness
        if likeness in self._stuck:
            return Outcome.BLOCKED
        self._made_room = False
        outcome = self._get_room(claimant)
        if outcome is Outcome.BLOCKED and self._preemption:
            outcome = self._preempt(claimant, self._preemption)
        if self._made_room:
            self._memory.promised[demand.owner] += 1
        if outcome is Outcome.BLOCKED and claimant.waiting and len(self._claimants) > 1:
            outcome = self._keep_room(claimant)
        if outcome is Outcome.BLOCKED and likeness:
            self._stuck.add(likeness)
        return outcome

    def _keep_room(self, claimant: Claimant) -> Outcome:
        found = self._policy.keep_room(claimant)
        if found is None:
            return Outcome.BLOCKED
        self.space.hold(claimant.demand, found)
        self._shares.keep(claimant.demand, measure_found(self._ledger, found))
        self._memory.owed[claimant.demand.owner] = None
        claimant.advance(found)
        return Outcome.KEPT

    def _get_room(self, claimant: Claimant) -> Outcome:
        space, ledger = self.space, self._ledger
        if claimant.waiting and claimant.batch == 1 and self._reuse_warm_pod(claimant):
            return Outcome.STARTED
        short_of_quota = False
        for found in claimant.find(space.now()):
            if not space.within_quota_now(claimant, found):
                short_of_quota = True
                self._plan.short_of_quota.add(claimant.demand.namespace)
            elif claimant.growing and claimant.next_sprout.held:
                self._hold(claimant, found)
                return Outcome.HELD
            else:
                self._start(claimant, found)
                return Outcome.STARTED
        # With nobody to hold it against, room that is on its way can simply be waited for.
        if (ledger.leaving or short_of_quota) and (
            ledger.warm or self._preemption or len(self._claimants) > 1
        ):
            for found in claimant.find(space.without(Use.LEAVING)):
                if space.within_quota(claimant, found, ledger.leaving):
                    self._hold(claimant, found)
                    return Outcome.HELD
        if ledger.warm:
            for found in claimant.find(space.soon()):
                if space.within_quota(claimant, found, ledger.idle()):
                    self._clear_and_hold(claimant, found)
                    return Outcome.HELD
        return Outcome.BLOCKED

    def _reuse_warm_pod(self, claimant: Claimant) -> bool:
        account = self._ledger.accounts.get(claimant.demand.owner)
        for entry in list(account.warm) if account else ():
            if not self._finder.layouts(claimant.shape)[0].any_allowed[entry.node]:
                # Its node has been cordoned, or has left the pool.
                self._retire(entry)
            elif self.space.can_spare(entry):
                self._ledger.set_use(entry, Use.TRIAL)
                entry.earned = self._contested
                self._plan.starts.append(Start(claimant.demand.owner, warm_pod=entry.name))
                self._shares.add(claimant.demand, measure_pods(self._ledger, [(entry.node, entry.requests)]))
                self._served(claimant, 1)
                claimant.advance(None)
                return True
        return False

    def _start(self, claimant: Claimant, found: Found) -> None:
        shape, layout = claimant.shape, found.layout
        if claimant.growing:
            sprout = claimant.next_sprout
            sprout.slots += self._finder.book(shape, layout, found.pods(), dict(sprout.missing[-1:]))
            self._served(claimant, 0)
            self._count(claimant, found)
            return
        self._served(claimant, len(found.placements))
        self._count(claimant, found)
        for placement in found.placements:
            slots = self._finder.book(shape, layout, placement)
            for slot in slots:
                self._ledger.booking(slot).earned = self._contested
            if shape.elastic:
                # It may grow before the cycle ends, and then starts with those pods too.
                nodes = {(slot.bundle, slot.index): self._ledger.nodes.position[slot.node] for slot in slots}
                claimant.add_sprout(None, nodes).slots.extend(slots)
            else:
                self._plan.starts.append(Start(shape.owner, slots))

    def _served(self, claimant: Claimant, trials: int) -> None:
        claimant.started += trials
        self._effort += trials
        self._memory.starts += 1
        claimant.last_served = self._memory.last_served[claimant.demand.owner] = self._memory.starts

    def _count(self, claimant: Claimant, found: Found) -> None:
        self._shares.add(claimant.demand, measure_found(self._ledger, found))
        claimant.advance(found)

    def _hold(self, claimant: Claimant, found: Found) -> None:
        if claimant.waiting and claimant.shape.elastic:
            claimant.expect(found)
        self.space.hold(claimant.demand, found)
        self._count(claimant, found)

    def _clear_and_hold(self, claimant: Claimant, found: Found) -> None:
        """Retires the warm pods that are in the way, for their room or for their quota."""
        space, ledger = self.space, self._ledger
        wanted: dict[int, Counter[str]] = {}
        for bundle, node in found.pods():
            wanted.setdefault(node, Counter()).update(dict(found.layout.requests(bundle, node)))
        for entry in list(ledger.warm):
            amounts = wanted.get(entry.node, Counter())
            if any(
                amounts[resource] and space.spare(resource, entry.node, Use.LEAVING) < amounts[resource]
                for resource, _ in entry.requests
            ):
                self._retire(entry)
        for entry in [each for each in ledger.warm if each.namespace == claimant.demand.namespace]:
            if space.within_quota(claimant, found, ledger.leaving):
                break
            self._retire(entry)
        self._hold(claimant, found)
        self._made_room = True

    def _retire(self, entry: Entry) -> None:
        self._ledger.expect_gone(entry, self._now)
        self._plan.retired.append((entry.namespace, entry.name))

    def _preempt(self, claimant: Claimant, preemption: Preemption) -> Outcome:
        owner, grace = claimant.demand.owner, seconds(self._pool.reclaim_grace_period)
        if (pause := self._memory.search_again_at.get(owner, 0) - self._now) > 0:
            self._plan.again_in = min(self._plan.again_in or pause, pause)
            return Outcome.BLOCKED
        candidates = preemption.candidates(claimant, grace)
        taking = preemption.choose(claimant, candidates)
        if taking is None:
            if len(candidates) > _MANY_VICTIMS:
                self._memory.search_again_at[owner] = self._now + _SEARCH_PAUSE
            return Outcome.BLOCKED
        self._reclaim(claimant.demand, taking, preemption, grace)
        self._clear_and_hold(claimant, taking.found)
        self._effort += _EFFORT_OF_PREEMPTING
        return Outcome.HELD

    def _reclaim(self, taker: Demand, taking: Taking, preemption: Preemption, grace: float) -> None:
        for victim, ground in taking.victims:
            self._shares.add(victim.demand, preemption.loss(victim), -1)
            for entry in preemption.running_pods(victim):
                self._ledger.expect_gone(entry, self._now + grace)
            key = (victim.demand.owner, victim.trial)
            earlier = self._reclaims[key].pods if key in self._reclaims else ()
            pods = (*earlier, victim.entries[0].name) if victim.tenure is Tenure.SURPLUS else ()
            message = (
                f"Reclaimed for {taker.name_for(victim.demand)}, which {ground} in pool {self._pool.name}"
            )
            self._reclaims[key] = Reclaim(*key, pods, message)

    def _finish(self) -> None:
        self._plan.reclaims += self._reclaims.values()
        for claimant in self._claimants:
            for sprout in claimant.sprouts:
                self._hand_over(claimant.demand.owner, sprout)

    def _hand_over(self, owner: str, sprout: Sprout) -> None:
        slots = tuple(sorted(sprout.slots, key=lambda slot: (slot.bundle, slot.index)))
        if sprout.held:
            return
        if sprout.trial is None:
            self._plan.starts.append(Start(owner, slots))
        elif (owner, sprout.trial) in self._reclaims:
            for slot in slots:
                self._ledger.release(slot)
                self.cut_short = True
        elif slots:
            self._plan.growths.append(Growth(owner, sprout.trial, slots))
