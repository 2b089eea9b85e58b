"""A trial's pods set against the cluster's nodes: all that holds until a node changes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from trialyard.api.trialgroup import Strategy
from trialyard.placement import gpus
from trialyard.placement.amounts import CPU, GPU_PARTS, MEMORY, Amounts, frozen
from trialyard.placement.charge import Charge, with_devices, with_requests
from trialyard.placement.devices.planned import device_amounts, sizes_on_offer
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_amounts import Floats, Ints, Mask, NodeAmounts
from trialyard.placement.rules.base import Exclusion
from trialyard.placement.shape import Cut, Shape

# An amount is an array where it differs from node to node, as GPU resources do.
Ask = dict[str, int | Ints]
# A trial's pods, each as its bundle and its node.
Placement = list[tuple[int, int]]

STRICT = (Strategy.STRICT_PACK, Strategy.STRICT_SPREAD)
_UNLIMITED = 2**40


class Layout:
    def __init__(self, shape: Shape, cut: Cut, ledger: Ledger) -> None:
        nodes = ledger.nodes
        self.needs = cut
        self.counts = tuple(need.count for need in cut)
        self.strategy = shape.strategy
        self.between = shape.between
        self.elastic = shape.elastic
        self.confined = bool(shape.one_node_claims)
        self.saves_gpus = shape.saves_gpus
        self.size = nodes.size
        self._nodes = nodes
        self.in_pool = nodes.pools().where(shape.pool)
        # Domain 0 holds the nodes that lack the topology label.
        self.domain = nodes.domains(shape.topology_key).codes
        self.between_domain = nodes.domains(shape.between_key).codes
        self.domains_are_nodes = _are_nodes(self.domain[self.in_pool])
        self.between_domains_are_nodes = _are_nodes(self.between_domain[self.in_pool])
        self._allocatable = ledger.allocatable
        self._gpu_kind = nodes.gpus().codes

        self.labelled = self.in_pool
        if self.strategy in STRICT and sum(need.most for need in cut) > 1:
            self.labelled = self.labelled & (self.domain > 0)
        if self.between is Strategy.STRICT_SPREAD:
            self.labelled = self.labelled & (self.between_domain > 0)

        self._grants = [[need.grant(offers) for offers in nodes.gpus().values] for need in cut]
        self._devices = device_amounts(ledger.devices, cut, self.size)
        self.device_sizes = sizes_on_offer(ledger.devices, cut)
        self.uses_gpus = any(need.uses_gpus for need in cut) or any(
            GPU_PARTS in each for each in self._devices
        )
        # By bundle, the nodes that its scheduling rules never allow.
        self.exclusions: list[list[Exclusion]] = [
            [each for rule in rules for each in rule.never(nodes)] for rules in shape.rules
        ]
        self.allowed: list[Mask] = []
        self.asks: list[Ask] = []
        for need, grants, devices, exclusions in zip(
            cut, self._grants, self._devices, self.exclusions, strict=True
        ):
            allowed = self.labelled & nodes.exclusions(need.rules).where("")
            for exclusion in exclusions:
                allowed &= ~exclusion.nodes
            ask: Ask = dict(need.requests)
            if need.gpu:
                allowed &= np.array([grant is not None for grant in grants])[self._gpu_kind]
                for resource in sorted({grant.offer.resource for grant in grants if grant}):
                    ask[resource] = ask.get(resource, 0) + self._units(grants, resource)
            ask |= {resource: ask.get(resource, 0) + amounts for resource, amounts in devices.items()}
            self.allowed.append(allowed)
            self.asks.append(ask)
        self.resources = sorted({resource for ask in self.asks for resource in ask})
        self.gpu_resources = {offer.resource for offers in nodes.gpus().values for offer in offers}

    @property
    def pods(self) -> int:
        return sum(self.counts)

    @property
    def on_one_node(self) -> bool:
        if self.pods == 1 or (self.confined and self.strategy is not Strategy.STRICT_SPREAD):
            return True
        return self.strategy is Strategy.STRICT_PACK and self.domains_are_nodes

    @cached_property
    def whole_ask(self) -> Ask:
        return self.total(self.counts)

    @cached_property
    def whole_allowed(self) -> Mask:
        return reduce(np.logical_and, self.allowed)

    @cached_property
    def any_allowed(self) -> Mask:
        return reduce(np.logical_or, self.allowed)

    @cached_property
    def weights(self) -> list[tuple[str, Floats]]:
        """Multiplied by what is free and summed, these give how empty a node is, from 0 to 1."""
        named = [each for each in self.resources if each in (CPU, MEMORY) or each in self.gpu_resources]
        chosen = named or self.resources
        return [(each, 1 / len(chosen) / np.maximum(self._allocatable[each], 1)) for each in chosen]

    @cached_property
    def wasted_gpus(self) -> Floats:
        """1 where the trial would take the cpu and memory beside GPUs that it does not use."""
        return ((self._gpu_kind > 0) & (not self.uses_gpus)).astype(np.float64)

    @cached_property
    def gpu_sizes(self) -> list[tuple[str, Floats]]:
        """By resource and node, the part of a device that a unit is."""
        # DRA's and HAMi's are all in one resource, of parts.
        kinds = [
            [each for each in offers if each.method not in ("hami", "dra")]
            for offers in self._nodes.gpus().values
        ]
        sizes = (
            (each, [sum(float(offer.size) for offer in offers if offer.resource == each) for offers in kinds])
            for each in sorted(self.gpu_resources)
        )
        return [(resource, np.array(by_kind)[self._gpu_kind]) for resource, by_kind in sizes if any(by_kind)]

    @cached_property
    def unwanted(self) -> Floats | None:
        """Above 0 for nodes to use only when others have no room, and the higher the later."""
        parts = []
        for weight, terms in dict.fromkeys(each for need in self.needs for each in need.rules.preferred):
            parts.append(~self._nodes.matching(terms) * (2.0 * weight))
        if self.saves_gpus and self.between is not None and self.gpu_resources and not self.uses_gpus:
            parts.append(self.wasted_gpus)
        return np.sum(parts, axis=0) if parts else None

    @cached_property
    def unsuited(self) -> Floats | None:
        """The same, and below 1 the part of a GPU by which a node's slices are larger than needed."""
        parts = [] if self.unwanted is None else [self.unwanted]
        for need, grants in zip(self.needs, self._grants, strict=True):
            by_size = need.gpu_memory or (self.saves_gpus and 0 < need.gpu < 1)
            if by_size and len(set(filter(None, grants))) > 1:
                spare = [each.spare(need.gpu, need.gpu_memory) if each else 0.0 for each in grants]
                parts.append(np.array(spare)[self._gpu_kind] / len(self.needs))
        return np.sum(parts, axis=0) if parts else None

    @cached_property
    def by_gpu_kind(self) -> list[Mask]:
        """Where nodes differ in the GPUs that they grant, those of each kind with those that grant none."""
        kinds = [
            tuple(each and (each.offer.resource, each.offer.size, each.offer.method) for each in grants)
            for grants in zip(*self._grants, strict=True)
        ]
        granting = [kind for kind in dict.fromkeys(kinds) if any(kind)]
        return [
            np.array([each == kind or not any(each) for each in kinds])[self._gpu_kind]
            for kind in (granting if len(granting) > 1 else ())
        ]

    def total(self, counts: Sequence[int]) -> Ask:
        total: Ask = {}
        for ask, count in zip(self.asks, counts, strict=True):
            for resource, amount in ask.items() if count else ():
                total[resource] = total.get(resource, 0) + amount * count
        return total

    def grant(self, bundle: int, node: int) -> gpus.Grant | None:
        return self._grants[bundle][self._gpu_kind[node]] if self.needs[bundle].gpu else None

    def charge(self, bundle: int, node: int) -> Charge:
        charge, grant = self.needs[bundle].charge, self.grant(bundle, node)
        if devices := self._devices[bundle]:
            charge = with_requests(charge, frozen({name: int(row[node]) for name, row in devices.items()}))
        return with_devices(charge, grant.offer.resource, grant.units) if grant else charge

    def requests(self, bundle: int, node: int) -> Amounts:
        return self.charge(bundle, node).requests

    def vectors(self, node: int, may_come: Sequence[bool]) -> tuple[tuple[int, ...] | None, ...]:
        """By bundle, what a pod takes there of each of `resources`."""
        requests = (dict(self.requests(bundle, node)) if may else None for bundle, may in enumerate(may_come))
        return tuple(
            (each and tuple(each.get(name, 0) for name in self.resources)) or None for each in requests
        )

    def charges(self, placements: Sequence[Placement]) -> Counter[Charge]:
        return Counter(self.charge(*pod) for placement in placements for pod in placement)

    def take(self, room: NodeAmounts, placement: Placement, times: int = 1) -> None:
        for bundle, node in placement:
            room.add(node, self.requests(bundle, node), -times)

    def pods_fitting(self, bundle: int, node: int, room: NodeAmounts) -> int:
        return min(int(room[resource][node]) // amount for resource, amount in self.requests(bundle, node))

    def _units(self, grants: list[gpus.Grant | None], resource: str) -> int | Ints:
        units = [grant.units if grant and grant.offer.resource == resource else 0 for grant in grants]
        where_granted = {each for each, grant in zip(units, grants, strict=True) if grant}
        return where_granted.pop() if len(where_granted) == 1 else np.array(units, np.int64)[self._gpu_kind]


def fitting(ask: Ask, allowed: Mask, room: NodeAmounts) -> Mask:
    fits = allowed.copy()
    for resource, amount in ask.items():
        if isinstance(amount, int):
            fits &= room[resource] >= amount
        else:
            fits &= (room[resource] >= amount) | (amount == 0)
    return fits


def capacity(ask: Ask, allowed: Mask, room: NodeAmounts) -> Ints:
    """How many times each node has room for `ask`."""
    times = allowed * np.int64(_UNLIMITED)
    for resource, amount in ask.items():
        if isinstance(amount, int):
            times = np.minimum(times, room[resource] // amount)
        else:
            times = np.where(amount > 0, np.minimum(times, room[resource] // np.maximum(amount, 1)), times)
    return np.maximum(times, 0)


def _are_nodes(domains: Ints) -> bool:
    return bool(np.bincount(domains).max(initial=0) <= 1)
