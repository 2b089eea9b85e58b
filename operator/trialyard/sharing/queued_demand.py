"""A demand during one cycle: the next thing it asks for is a trial, or one more pod of an elastic one."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from trialyard.api.trialgroup import Strategy
from trialyard.placement.amounts import DEVICE, GPU, summed
from trialyard.placement.finder import Finder, Found
from trialyard.placement.layout import STRICT
from trialyard.placement.node_amounts import Floats, NodeAmounts
from trialyard.placement.pods import Use
from trialyard.placement.shape import Slot
from trialyard.sharing.demand import Demand, Holder
from trialyard.sharing.shares import Measures


@dataclass(slots=True)
class ElasticTrial:
    """An elastic trial below its full count."""

    # None for a trial that starts in this very cycle.
    trial: str | None
    nodes: list[int]
    # The bundle and index of each pod that it lacks, the next one last.
    missing: list[tuple[int, int]]
    slots: list[Slot] = field(default_factory=list)
    # It has not started: its room is held, and so is whatever it would grow into.
    held: bool = False


class QueuedDemand:
    def __init__(self, demand: Demand, finder: Finder, last_served: int) -> None:
        self.demand = demand
        self.shape = demand.shape
        self.last_served = last_served
        # Trials that have neither started nor had room held in this cycle.
        self.waiting = demand.waiting
        self.started = 0
        # How many the next start takes at once.
        self.batch = max(1, min(demand.together, demand.waiting))
        # Set while it asks for a place that an earlier cycle began to keep for it.
        self.owed = False
        self.elastic_trials: list[ElasticTrial] = []
        self._finder = finder
        self._unread_holders = demand.shape.elastic

    @property
    def growing(self) -> bool:
        return not self.waiting

    @property
    def has_warm_pod(self) -> bool:
        account = self._finder.ledger.accounts.get(self.demand.owner)
        return bool(account and account.warm)

    @property
    def equivalence(self) -> tuple[str, str, int] | None:
        """Equal for demands that must fare alike, such as a thousand copies of one TrialGroup."""
        owner, shape, finder = self.demand.owner, self.shape, self._finder
        if self.batch > 1 or shape.obstacle or owner in finder.ledger.accounts or finder.refusals.of(owner):
            return None
        if finder.has_rules(shape):
            return None
        return shape.key, shape.namespace, shape.priority

    def wants_more(self) -> bool:
        return bool(self.waiting or self._smallest_elastic())

    def find(self, room: NodeAmounts, penalty: Floats | None = None) -> Iterator[Found]:
        if self.waiting:
            return self._finder.find(self.shape, room, self.batch, penalty)
        elastic = self.next_to_grow
        return self._finder.find_more(self.shape, room, elastic.missing[-1][0], elastic.nodes)

    @property
    def next_to_grow(self) -> ElasticTrial:
        elastic = self._smallest_elastic()
        assert elastic is not None
        return elastic

    def size(self) -> Measures:
        """About what the next step adds to its share, before any node is chosen."""
        cut = self.shape.cuts[0]
        if self.waiting:
            pods = [(need, need.count * self.batch) for need in cut]
        else:
            pods = [(cut[self.next_to_grow.missing[-1][0]], 1)]
        return summed(
            [
                (resource, amount * count)
                for resource, amount in (*need.requests, (GPU, int(need.gpu * DEVICE)))
            ]
            for need, count in pods
        )

    def advance(self, found: Found | None) -> None:
        """The next step has its room, now or soon."""
        if self.waiting:
            self.waiting -= self.batch
            self.batch = 1
        elif found:
            elastic = self.next_to_grow
            elastic.missing.pop()
            elastic.nodes += [node for _, node in found.pods()]

    def expect(self, found: Found) -> None:
        """An elastic trial with room held asks for its further pods now, not a grace period later."""
        for placement in found.placements:
            indexes = [itertools.count() for _ in found.layout.needs]
            self.add_elastic(
                None, {(bundle, next(indexes[bundle])): node for bundle, node in placement}
            ).held = True

    def give_up(self) -> None:
        """The next step gets no room in this cycle, and neither will others like it."""
        if self.waiting:
            self.waiting = 0
            return
        stuck = self.next_to_grow
        bundle = stuck.missing[-1][0]
        tied_down = self.shape.strategy in STRICT or self.shape.between is Strategy.STRICT_SPREAD
        for elastic in [stuck] if tied_down else self.elastic_trials:
            elastic.missing = [pod for pod in elastic.missing if pod[0] != bundle]

    def add_elastic(self, trial: str | None, pods: dict[tuple[int, int], int]) -> ElasticTrial:
        """`pods` holds the node of each pod that the trial has, by bundle and index."""
        missing = [
            (bundle, index)
            for bundle, need in enumerate(self.shape.cuts[0])
            for index in range(need.most if need.most > need.count else 0)
            if (bundle, index) not in pods
        ]
        self.elastic_trials.append(ElasticTrial(trial, list(pods.values()), missing[::-1]))
        return self.elastic_trials[-1]

    def _smallest_elastic(self) -> ElasticTrial | None:
        """The smallest trial grows first."""
        if self._unread_holders:
            self._unread_holders = False
            for holder in self.demand.holders():
                self._read(holder)
        return min(
            (each for each in self.elastic_trials if each.missing),
            key=lambda each: len(each.nodes),
            default=None,
        )

    def _read(self, holder: Holder) -> None:
        if not holder.running or holder.leaving:
            return
        pods = {}
        for member in holder.pods:
            entry = self._finder.ledger.pod(self.demand.namespace, member.name)
            if entry is None or entry.use is not Use.TRIAL:
                # It is shrinking. Growing it at once would only give the same room back to it.
                return
            pods[member.bundle, member.index] = entry.node
        self.add_elastic(holder.trial, pods)
