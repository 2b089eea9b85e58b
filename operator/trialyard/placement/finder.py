"""Puts questions about a shape to the ledger: where it fits, how often, and booking what was found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trialyard.placement.capacity import Capacity
from trialyard.placement.devices.planned import choose_devices, most_trials
from trialyard.placement.layout import Layout, Placement
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_amounts import Floats, Mask, NodeAmounts
from trialyard.placement.node_rules import HOSTNAME
from trialyard.placement.pods import PodFacts, Use
from trialyard.placement.quota import Charges, Shortfall
from trialyard.placement.shape import Shape, Slot
from trialyard.placement.strategies import Restrictions, Search

TRIAL_USES = (Use.TRIAL, Use.WARM, Use.LEAVING)

_MOST_LAYOUTS = 512
_MOST_TRIALS_COUNTED = 1_000_000
_FIRST_AVOIDANCE, _LONGEST_AVOIDANCE = 30.0, 600.0


class Found(NamedTuple):
    layout: Layout
    placements: list[Placement]

    def pods(self) -> Placement:
        return [pod for placement in self.placements for pod in placement]


@dataclass(frozen=True, slots=True)
class Refusal:
    message: str
    until: float
    seconds: float


class Finder:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        # By owner and node.
        self._refusals: dict[str, dict[str, Refusal]] = {}
        self._now = 0.0
        self._layouts: dict[str, list[Layout]] = {}
        self._layouts_version = -1

    def layouts(self, shape: Shape) -> list[Layout]:
        if self._layouts_version != self.ledger.nodes.version or len(self._layouts) > _MOST_LAYOUTS:
            self._layouts, self._layouts_version = {}, self.ledger.nodes.version
        if shape.key not in self._layouts:
            self._layouts[shape.key] = [Layout(shape, cut, self.ledger) for cut in shape.cuts]
        return self._layouts[shape.key]

    def refuse(self, owner: str, node: str, message: str, now: float) -> None:
        """Keeps the owner's pods off the node, for longer each time that it refuses again."""
        refusals = self._refusals.setdefault(owner, {})
        last = refusals.get(node)
        if last is None or last.until <= now:
            seconds = min(last.seconds * 2, _LONGEST_AVOIDANCE) if last else _FIRST_AVOIDANCE
            refusals[node] = Refusal(message, now + seconds, seconds)

    def refusals(self, owner: str) -> dict[str, Refusal]:
        return {node: each for node, each in self._refusals.get(owner, {}).items() if each.until > self._now}

    def refused_nodes(self, owner: str) -> Mask:
        position = self.ledger.nodes.position
        return self._mask([position[node] for node in self.refusals(owner) if node in position])

    def advance(self, now: float) -> None:
        self._now = now
        self.ledger.give_up_on_overdue(now)
        self.ledger.devices.forget_if_many()
        for owner, refusals in list(self._refusals.items()):
            if all(each.until + _LONGEST_AVOIDANCE <= now for each in refusals.values()):
                del self._refusals[owner]

    def next_change(self) -> float | None:
        """When time alone next changes what fits."""
        ends = (each.until for refusals in self._refusals.values() for each in refusals.values())
        moments = (*ends, *self.ledger.leaving.values())
        return min((moment for moment in moments if moment and moment > self._now), default=None)

    def restrictions(
        self, shape: Shape, layout: Layout, room: NodeAmounts, fresh: bool = False, heed_refusals: bool = True
    ) -> Restrictions:
        """What the cluster adds to the shape's own rules: now, or if `fresh` before any trial starts."""
        if fresh:
            return self._confine(shape, layout, room, Restrictions())
        ledger, open_nodes = self.ledger, None
        if heed_refusals and self.refusals(shape.owner):
            open_nodes = ~self.refused_nodes(shape.owner)
        if any(ledger.claim_nodes(shape.namespace, claim) for claim in shape.one_pod_claims):
            open_nodes = self._mask([])
        pinned = False
        for claim in shape.one_node_claims:
            if nodes := ledger.claim_nodes(shape.namespace, claim):
                pinned = True
                open_nodes = self._mask(nodes[:1]) & (True if open_nodes is None else open_nodes)
        restrictions = Restrictions(open_nodes, ledger.pods_on(shape.owner) if shape.between else None)
        return restrictions if pinned else self._confine(shape, layout, room, restrictions)

    def find(
        self, shape: Shape, room: NodeAmounts, trials: int = 1, penalty: Floats | None = None
    ) -> Iterator[Found]:
        """Room for this many trials at once, for each way of cutting them into pods that has it."""
        if shape.obstacle or (shape.one_pod_claims and trials > 1):
            return
        for layout in self.layouts(shape):
            restrictions = self.restrictions(shape, layout, room)
            if penalty is not None:
                restrictions = replace(restrictions, penalty=penalty)
            if trials > 1:
                if placements := Capacity(layout, room, restrictions).place(trials):
                    yield Found(layout, placements)
            elif placement := Search(layout, room, restrictions).trial():
                yield Found(layout, [placement])

    def find_more(
        self, shape: Shape, room: NodeAmounts, bundle: int, beside: Sequence[int]
    ) -> Iterator[Found]:
        """Room for one more pod of a trial that has pods on these nodes."""
        layout = self.layouts(shape)[0]
        restrictions = self.restrictions(shape, layout, room)
        if restrictions.siblings is not None:
            others = restrictions.siblings - np.bincount(beside, minlength=layout.size)
            restrictions = replace(restrictions, siblings=others)
        if placement := Search(layout, room, restrictions).one_more(bundle, beside):
            yield Found(layout, [placement])

    def count(
        self, shape: Shape, room: NodeAmounts, limit: int = _MOST_TRIALS_COUNTED, fresh: bool = True
    ) -> int:
        if shape.obstacle:
            return 0
        limit = min(limit, 1) if shape.one_pod_claims else limit
        return max(
            Capacity(layout, room, self.restrictions(shape, layout, room, fresh)).count(
                most_trials(self.ledger.devices, layout.needs, room, limit)
            )
            for layout in self.layouts(shape)
        )

    def fits_at_once(self, shape: Shape) -> int:
        return self.count(shape, self.ledger.room(*TRIAL_USES))

    def shortfall(
        self, shape: Shape, found: Found, freed: Charges, growing: bool = False, settled: bool = False
    ) -> Shortfall | None:
        if not self.ledger.quotas.apply_to(shape.namespace):
            return None
        has_service = not growing and (found.layout.pods > 1 or shape.elastic)
        charges = found.layout.charges(found.placements)
        return self.ledger.quotas.shortfall(
            shape.namespace, charges, len(found.placements) * has_service, freed, settled
        )

    def lasting_shortfall(self, shape: Shape, layouts: Sequence[Layout], trials: int) -> Shortfall | None:
        """Only if no cut would pass. Warm pods and placeholders give way, so they do not count."""
        ledger = self.ledger
        if not ledger.quotas.apply_to(shape.namespace):
            return None
        idle = (*ledger.warm, *ledger.placeholders)
        freed: Charges = Counter(entry.facts.charge for entry in idle if entry.namespace == shape.namespace)
        shortfall = None
        for layout in layouts:
            nodes = [int(allowed.argmax()) for allowed in layout.allowed]
            placement = Search(layout, ledger.free, Restrictions()).trial() or [
                (bundle, nodes[bundle]) for bundle, count in enumerate(layout.counts) for _ in range(count)
            ]
            shortfall = self.shortfall(shape, Found(layout, [placement] * trials), freed)
            if shortfall is None:
                break
        return shortfall

    def book(
        self, shape: Shape, layout: Layout, placement: Placement, first_index: Mapping[int, int] | None = None
    ) -> tuple[Slot, ...]:
        nodes, slots = self.ledger.nodes, []
        indexes = Counter(first_index)
        for bundle, position in sorted(placement, key=lambda pod: pod[0]):
            node, gpu = nodes.node(position), layout.needs[bundle].gpu
            hostnames = nodes.domains(HOSTNAME).codes
            grant = layout.grant(bundle, position)
            devices = choose_devices(self.ledger.devices, layout.needs[bundle], position)
            slot = Slot(
                bundle=bundle,
                index=indexes[bundle],
                node=node.name,
                gpus=int(gpu) or (devices.gpus if devices else 0),
                gpu_fraction=grant.of_visible(gpu) if grant and gpu < 1 else None,
                grant=grant,
                devices=devices,
                hostname=node.labels.get(HOSTNAME),
                hostname_is_unique=bool(np.count_nonzero(hostnames == hostnames[position]) == 1),
            )
            indexes[bundle] += 1
            charge = layout.charge(bundle, position)
            facts = PodFacts(node.name, charge, Use.TRIAL, shape.owner, shape.claims, bound=False)
            self.ledger.book(slot, shape.namespace, facts, layout.needs[bundle])
            slots.append(slot)
        return tuple(slots)

    def _confine(
        self, shape: Shape, layout: Layout, room: NodeAmounts, restrictions: Restrictions
    ) -> Restrictions:
        """The first pod to use a ReadWriteOnce claim settles the node for all: take the roomiest."""
        if not shape.one_node_claims or not layout.size:
            return restrictions
        trials = Capacity(layout, room, restrictions).whole_trials()
        return replace(restrictions, open=self._mask([int(trials.argmax())] if trials.any() else []))

    def _mask(self, positions: list[int]) -> Mask:
        mask = np.zeros(self.ledger.nodes.size, np.bool_)
        mask[positions] = True
        return mask
