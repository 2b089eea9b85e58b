"""Chooses what to take back so that one waiting step gets its room, and nothing more."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from trialyard.placement.entries import NOWHERE, Entry
from trialyard.placement.finder import Found
from trialyard.placement.pods import Use
from trialyard.placement.shape import DemandKey
from trialyard.sharing.demand import Demand, Holder
from trialyard.sharing.policy import Policy, Protection
from trialyard.sharing.pool_room import PoolRoom
from trialyard.sharing.queued_demand import QueuedDemand
from trialyard.sharing.shares import NOTHING, Measures, Shares, dominant, measure_found, measure_pods

_MOST_TRIES = 16


@dataclass(frozen=True, slots=True, eq=False)
class Victim:
    """One elastic pod above its trial's minimum, or a whole trial."""

    demand: Demand
    trial: str
    protection: Protection
    # A whole trial's pods less the surplus ones, which are victims of their own and go with it.
    entries: tuple[Entry, ...]
    with_it: tuple["Victim", ...]
    loss: Measures
    order: tuple[bool, int, float, str]


class Choice(NamedTuple):
    found: Found
    # Each with the policy's reason for taking it.
    victims: list[tuple[Victim, str]]


class Preemption:
    def __init__(
        self, demands: Sequence[Demand], policy: Policy, shares: Shares, pool_room: PoolRoom, now: float
    ) -> None:
        self._demands = [demand for demand in demands if demand.owner in pool_room.ledger.accounts]
        self._policy = policy
        self._shares = shares
        self._pool_room = pool_room
        self._now = now
        self._victims: dict[DemandKey, list[list[Victim]]] = {}

    def candidates(self, queued: QueuedDemand, grace: float) -> list[Victim]:
        """What the policy would let it take if that were all it took, in the order of taking."""
        gain, allowed = queued.size(), []
        for demand in self._demands:
            if demand.owner == queued.demand.owner or not self._policy.reason_to_preempt(
                queued, gain, demand, NOTHING, Protection.SURPLUS
            ):
                continue
            for alike in self._victims_of(demand, grace):
                if self._policy.reason_to_preempt(queued, gain, demand, alike[0].loss, alike[0].protection):
                    allowed += [victim for victim in alike if victim.entries[0].use is Use.TRIAL]
        return sorted(allowed, key=attrgetter("order"))

    def choose(self, queued: QueuedDemand, candidates: list[Victim]) -> Choice | None:
        for _ in range(_MOST_TRIES):
            fit = self._shortest_run(queued, candidates) if candidates else None
            if fit is None:
                return None
            found, length = fit
            needed = self._needed(queued, found, candidates[:length])
            reasons = self._reasons(queued, found, needed)
            if len(reasons) == len(needed):
                return Choice(found, list(zip(needed, reasons, strict=True)))
            too_much = needed[len(reasons)]
            candidates = [
                each for each in candidates if each is not too_much and too_much not in each.with_it
            ]
        return None

    def _victims_of(self, demand: Demand, grace: float) -> list[list[Victim]]:
        """In lists of those that a policy cannot tell apart."""
        if demand.key not in self._victims:
            victims = (each for holder in demand.holders() for each in self._read(demand, holder, grace))
            alike: dict[object, list[Victim]] = {}
            for victim in sorted(victims, key=attrgetter("order")):
                alike.setdefault((victim.protection, *victim.loss.items()), []).append(victim)
            self._victims[demand.key] = list(alike.values())
        return self._victims[demand.key]

    def _read(self, demand: Demand, holder: Holder, grace: float) -> Iterator[Victim]:
        ledger = self._pool_room.ledger
        known = ((member, ledger.pod(demand.namespace, member.name)) for member in holder.pods)
        pods = [(member, entry) for member, entry in known if entry and entry.use is Use.TRIAL]
        if holder.leaving:
            # Its pods may not be terminating yet, but their room is as good as free.
            for _, entry in pods:
                if not entry.overdue:
                    ledger.expect_gone(entry, self._now + grace)
            return
        priority, core, surplus = demand.shape.priority, [], []
        kept = Counter[int]()
        for member, entry in sorted(pods, key=lambda pod: pod[0].index):
            need = demand.shape.cuts[0][member.bundle]
            kept[member.bundle] += 1
            if entry.node == NOWHERE:
                continue
            if need.most > need.count and kept[member.bundle] > need.count and holder.running:
                order = (False, priority, -float(member.index), holder.trial)
                loss = self._measure([entry])
                surplus.append(Victim(demand, holder.trial, Protection.SURPLUS, (entry,), (), loss, order))
            else:
                core.append(entry)
        yield from surplus
        if core:
            loss = self._measure([*core, *(each.entries[0] for each in surplus)])
            unsaved = max(self._now - holder.unsaved_since, 0) if holder.running else 0
            order = (True, priority, unsaved * dominant(loss, self._shares.totals), holder.trial)
            protection = Protection.EARNED if core[0].earned else Protection.UNCONTESTED
            yield Victim(demand, holder.trial, protection, tuple(core), tuple(surplus), loss, order)

    def _measure(self, entries: Sequence[Entry]) -> Measures:
        return measure_pods(self._pool_room.ledger, ((entry.node, entry.requests) for entry in entries))

    def _shortest_run(self, queued: QueuedDemand, candidates: list[Victim]) -> tuple[Found, int] | None:
        """Where the step fits with the fewest of the first candidates gone, and how many those are."""
        pool_room, fits = self._pool_room, {}

        def enough(length: int) -> bool:
            room = pool_room.soon()
            entries = [each for victim in candidates[:length] for each in victim.entries]
            for entry in entries:
                room.add(entry.node, entry.takes)
            for found in queued.find(room):
                if pool_room.within_quota(queued, found, chain(pool_room.ledger.idle(), entries)):
                    fits[length] = found
                    return True
            return False

        # Usually the first few are enough, however many there are.
        too_few, length = -1, 1
        while not enough(length):
            if length == len(candidates):
                return None
            too_few, length = length, min(length * 2, len(candidates))
        length = bisect_left(range(length), True, lo=too_few + 1, key=enough)
        return fits[length], length

    def _needed(self, queued: QueuedDemand, found: Found, victims: list[Victim]) -> list[Victim]:
        """Spares every victim that the place can do without, the dearest first."""
        pool_room = self._pool_room
        if pool_room.finder.has_rules(queued.shape):
            return self._needed_under_rules(queued, found, victims)
        spare: dict[tuple[str, int], int] = {}
        room = pool_room.finder.whole_room(queued.shape, pool_room.soon())
        for bundle, node in found.pods():
            for resource, amount in found.layout.requests(bundle, node):
                if (resource, node) not in spare:
                    spare[resource, node] = int(room[resource][node])
                spare[resource, node] -= amount

        def change(victim: Victim, times: int) -> None:
            for entry in victim.entries:
                for resource, amount in entry.requests:
                    if (resource, entry.node) in spare:
                        spare[resource, entry.node] += amount * times

        def within_quota() -> bool:
            going = (entry for victim in taken for entry in victim.entries)
            return pool_room.within_quota(queued, found, chain(pool_room.ledger.idle(), going))

        nodes = {node for _, node in spare}
        quota_matters = pool_room.has_quota(queued.demand.namespace)
        taken = dict.fromkeys(
            victim
            for victim in victims
            if any(entry.node in nodes for each in (victim, *victim.with_it) for entry in each.entries)
            or (quota_matters and victim.demand.namespace == queued.demand.namespace)
        )
        for victim in taken:
            change(victim, 1)
        going_anyway: set[Victim] = set()
        for victim in reversed(list(taken)):
            if victim in going_anyway:
                continue
            change(victim, -1)
            del taken[victim]
            if min(spare.values()) < 0 or (quota_matters and not within_quota()):
                change(victim, 1)
                taken[victim] = None
                going_anyway.update(victim.with_it)
        return sorted((victim for victim in taken if victim not in going_anyway), key=lambda each: each.order)

    def _needed_under_rules(self, queued: QueuedDemand, found: Found, victims: list[Victim]) -> list[Victim]:
        """A pod on another node may be in the way too, so each is put back in turn to see."""
        pool_room, taken = self._pool_room, list(victims)
        for victim in reversed(victims):
            if any(victim in each.with_it for each in taken):
                continue
            rest, room = [each for each in taken if each is not victim], pool_room.soon()
            entries = [entry for each in rest for entry in each.entries]
            for entry in entries:
                room.add(entry.node, entry.takes)
            if pool_room.finder.admits(queued.shape, found, room) and pool_room.within_quota(
                queued, found, chain(pool_room.ledger.idle(), entries)
            ):
                taken = rest
        return [victim for victim in taken if not any(victim in each.with_it for each in taken)]

    def _reasons(self, queued: QueuedDemand, found: Found, victims: list[Victim]) -> list[str]:
        """The reason for each victim given those before it, up to the first for which there is none."""
        gain, reasons = measure_found(self._pool_room.ledger, found), []
        losses = [self.loss(victim) for victim in victims]
        for victim, loss in zip(victims, losses, strict=True):
            reason = self._policy.reason_to_preempt(queued, gain, victim.demand, loss, victim.protection)
            if reason is None:
                break
            reasons.append(reason)
            self._shares.add(victim.demand, loss, -1)
        for victim, loss, _ in zip(victims, losses, reasons, strict=False):
            self._shares.add(victim.demand, loss)
        return reasons

    def loss(self, victim: Victim) -> Measures:
        return self._measure(self.running_pods(victim))

    @staticmethod
    def running_pods(victim: Victim) -> list[Entry]:
        return [
            entry for each in (victim, *victim.with_it) for entry in each.entries if entry.use is Use.TRIAL
        ]
