"""A pool's `limits`: the most that each namespace holds there, warm and leaving pods included."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from trialyard.api.config import Pool
from trialyard.api.units import parse_quantity
from trialyard.placement.amounts import CPU, DEVICE, GPU, MEMORY, amount_of
from trialyard.placement.entries import Entry
from trialyard.placement.finder import TRIAL_USES, Finder
from trialyard.placement.ledger import Ledger
from trialyard.placement.shape import Shape
from trialyard.sharing.shares import NOTHING, Measures, measure_found, measure_pods


class Excess(NamedTuple):
    resource: str
    needed: int
    held: int
    limit: int


def limit_of(pool: Pool, namespace: str) -> Measures:
    limit = pool.limits.get(namespace, pool.limits.get("*"))
    if limit is None:
        return NOTHING
    gpu = {} if limit.gpu is None else {GPU: int(parse_quantity(limit.gpu) * DEVICE)}
    others = {CPU: limit.cpu, MEMORY: limit.memory, **limit.resources}
    return gpu | {name: amount_of(name, amount) for name, amount in others.items() if amount is not None}


class Limits:
    """For one cycle."""

    def __init__(self, ledger: Ledger, pool: Pool) -> None:
        self._ledger, self._pool = ledger, pool

    def apply_to(self, namespace: str) -> bool:
        return namespace in self._pool.limits or "*" in self._pool.limits

    def add(self, namespace: str, booked: Measures) -> None:
        """Call it before the ledger has the booking."""
        if self.apply_to(namespace):
            self._held.setdefault(namespace, Counter()).update(booked)

    def measure(self, namespace: str, entries: Iterable[Entry]) -> Counter[str]:
        """What those of the entries hold that count towards this namespace's limit."""
        counted = (each for each in entries if each.namespace == namespace and self._counts(each))
        return Counter(measure_pods(self._ledger, ((each.node, each.requests) for each in counted)))

    def excess(self, namespace: str, wanted: Measures, freed: Measures = NOTHING) -> Excess | None:
        for resource, limit in limit_of(self._pool, namespace).items():
            held = self._held.get(namespace, NOTHING).get(resource, 0) - freed.get(resource, 0)
            if wanted.get(resource) and held + wanted[resource] > limit:
                return Excess(resource, wanted[resource], held, limit)
        return None

    def lasting_excess(self, finder: Finder, shape: Shape, trials: int) -> Excess | None:
        """Only if no way to place the trials would pass. Warm pods give way, so they do not count."""
        if not self.apply_to(shape.namespace):
            return None
        ledger, freed = self._ledger, self.measure(shape.namespace, self._ledger.warm)
        for room in (ledger.free, ledger.room(*TRIAL_USES)):
            sizes = [measure_found(ledger, found) for found in finder.find(shape, room, trials)]
            if excesses := [self.excess(shape.namespace, size, freed) for size in sizes]:
                return excesses[0] if all(excesses) else None
        return None

    @cached_property
    def _held(self) -> dict[str, Counter[str]]:
        held: dict[str, Counter[str]] = {}
        for account in self._ledger.accounts.values():
            # An owner's trials are all in one pool.
            if entry := next(filter(self._counts, account.entries), None):
                held.setdefault(entry.namespace, Counter()).update(account.measures)
        for entry in filter(self._counts, self._ledger.idle()):
            measures = measure_pods(self._ledger, [(entry.node, entry.requests)])
            held.setdefault(entry.namespace, Counter()).update(measures)
        return held

    def _counts(self, entry: Entry) -> bool:
        pools = self._ledger.nodes.pools()
        return entry.use in TRIAL_USES and pools.values[pools.codes[entry.node]] == self._pool.name
