"""Dominant resource shares: a job's share of a pool is its largest share of any one resource."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from trialyard.api.config import Pool
from trialyard.placement.amounts import CPU, DEVICE, GPU, GPU_PARTS, Amounts, is_shared_out, summed
from trialyard.placement.finder import Found
from trialyard.placement.gpus import WHOLE
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_amounts import Mask, NodeAmounts
from trialyard.placement.pods import Use
from trialyard.sharing.demand import Demand

Measures = Mapping[str, int]
NOTHING: Measures = {}
_UNIT = {CPU: 1000, GPU: DEVICE}


def in_units(resource: str, measure: float) -> float:
    """cpu in cores, memory in bytes, gpu in devices."""
    return measure / _UNIT.get(resource, 1)


def measure_room(ledger: Ledger, per_node: NodeAmounts, nodes: Mask) -> dict[str, int]:
    """Sums amounts over some nodes, with every kind of GPU resource as parts of a device."""
    kinds, totals = ledger.nodes.gpus(), Counter[str]()
    for resource in filter(is_shared_out, list(ledger.allocatable)):
        amounts = np.maximum(per_node[resource], 0) * (nodes & (ledger.allocatable[resource] > 0))
        for offers in kinds.values:
            for offer in offers:
                if offer.resource == resource:
                    totals[GPU] += int(amounts[kinds.where(offers)].sum()) * int(offer.size * DEVICE)
                    amounts[kinds.where(offers)] = 0
        totals[resource] += int(amounts.sum())
    return dict(+totals)


def pool_totals(ledger: Ledger, pool: str) -> dict[str, int]:
    return measure_room(
        ledger, ledger.allocatable, ledger.nodes.pools().where(pool) & ledger.nodes.in_service()
    )


def capacity_of(ledger: Ledger, pool: str) -> dict[str, int]:
    """What shares are shown against: the pool's totals, and what trials still hold on its cordoned nodes."""
    cordoned = ledger.nodes.pools().where(pool) & ~ledger.nodes.in_service()
    still_held = measure_room(ledger, ledger.held[Use.TRIAL], cordoned)
    return dict(Counter(pool_totals(ledger, pool)) + Counter(still_held))


def measure_pods(ledger: Ledger, pods: Iterable[tuple[int, Amounts]]) -> Measures:
    return summed(ledger.measures(node, requests) for node, requests in pods)


def cpus_and_gpus(ledger: Ledger, node: str, requests: Amounts) -> tuple[float, float]:
    """Of one pod. On a node that is not known, a GPU is taken to be whole."""
    position = ledger.nodes.position.get(node)
    measures = dict(requests) if position is None else measure_pods(ledger, [(position, requests)])
    gpus = in_units(GPU, measures.get(GPU, 0) + measures.get(GPU_PARTS, 0))
    gpus += 0 if GPU_PARTS in measures else measures.get(WHOLE.resource, 0)
    return in_units(CPU, measures.get(CPU, 0)), gpus


def measure_found(ledger: Ledger, found: Found) -> Measures:
    return measure_pods(
        ledger, ((node, found.layout.requests(bundle, node)) for bundle, node in found.pods())
    )


def dominant(used: Measures, totals: Measures, change: Measures = NOTHING, times: int = 1) -> float:
    return max(
        (
            (used.get(measure, 0) + change.get(measure, 0) * times) / total
            for measure, total in totals.items()
        ),
        default=0.0,
    )


class Shares:
    """The shares during one cycle. Room that is held for a job counts as that job's."""

    def __init__(self, ledger: Ledger, pool: Pool, totals: Measures, demands: Sequence[Demand]) -> None:
        self.totals = totals
        self._weights = pool.weights
        self._jobs: dict[str, dict[str, int]] = {}
        self._namespaces: dict[str, dict[str, int]] = {}
        self._kept: dict[str, Counter[str]] = {}
        self._active = Counter[str]()
        waiting = {demand.owner for demand in demands if demand.waiting}
        for demand in {demand.owner: demand for demand in demands}.values():
            account = ledger.accounts.get(demand.owner)
            if account:
                self.add(demand, account.measures)
            if account or demand.owner in waiting:
                self._active[demand.namespace] += 1

    def add(self, demand: Demand, change: Measures, times: int = 1) -> None:
        for used in (
            self._jobs.setdefault(demand.owner, {}),
            self._namespaces.setdefault(demand.namespace, {}),
        ):
            for measure, amount in change.items():
                used[measure] = used.get(measure, 0) + amount * times

    def keep(self, demand: Demand, change: Measures) -> None:
        """Room that is kept for it while other trials still run there."""
        self.add(demand, change)
        self._kept.setdefault(demand.namespace, Counter()).update(change)

    def namespace_in_hand(self, namespace: str, loss: Measures = NOTHING) -> float:
        """Without the room that is only kept for it, which is no reason to take what it has."""
        kept = self._kept.get(namespace)
        return self.namespace(namespace, kept + Counter(loss) if kept else loss, -1)

    def job(self, demand: Demand, change: Measures = NOTHING, times: int = 1) -> float:
        return dominant(self._jobs.get(demand.owner, NOTHING), self.totals, change, times)

    def namespace(self, namespace: str, change: Measures = NOTHING, times: int = 1) -> float:
        """Divided by the namespace's weight."""
        share = dominant(self._namespaces.get(namespace, NOTHING), self.totals, change, times)
        return share / self._weights.get(namespace, 1.0)

    def fair_for_namespaces(self) -> float:
        """What `namespace` gives for each, when all that are active want all that they can get."""
        return 1 / max(sum(self._weights.get(namespace, 1.0) for namespace in self._active), 1e-9)

    def fair_for_jobs(self, namespace: str) -> float:
        """An equal part of what the namespace holds."""
        return self.namespace(namespace) * self._weights.get(namespace, 1.0) / max(self._active[namespace], 1)
