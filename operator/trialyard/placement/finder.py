"""Puts questions about a shape to the ledger: where it fits, how often, and booking what was found."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trialyard.placement.capacity import Capacity
from trialyard.placement.devices.planned import choose_devices, most_trials
from trialyard.placement.layout import Layout, Placement
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_amounts import Floats, Mask, NodeAmounts
from trialyard.placement.node_rules import HOSTNAME
from trialyard.placement.pod_labels import of_an_earlier_trial
from trialyard.placement.pods import PodFacts, Use
from trialyard.placement.quota import Charges, Shortfall
from trialyard.placement.refusals import EVERY_NODE, Refusals
from trialyard.placement.restrictions import Restrictions
from trialyard.placement.rules import priority
from trialyard.placement.ruling import View, restrict, rules_for
from trialyard.placement.shape import Shape, Slot
from trialyard.placement.strategies import Search

TRIAL_USES = (Use.TRIAL, Use.WARM, Use.LEAVING)

_MOST_LAYOUTS = 512
_MOST_TRIALS_COUNTED = 1_000_000


class Found(NamedTuple):
    layout: Layout
    placements: list[Placement]

    def pods(self) -> Placement:
        return [pod for placement in self.placements for pod in placement]


def _place(layout: Layout, room: NodeAmounts, given: Restrictions, trials: int) -> list[Placement] | None:
    if trials > 1:
        return Capacity(layout, room, given).place(trials)
    placement = Search(layout, room, given).trial()
    return [placement] if placement else None


class Finder:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.refusals = Refusals(ledger)
        # For a preview, in which claims bind as soon as they are used.
        self.foresees = False
        self._now = 0.0
        self._layouts: dict[str, list[Layout]] = {}
        self._layouts_version = -1

    def layouts(self, shape: Shape) -> list[Layout]:
        if self._layouts_version != self.ledger.nodes.version or len(self._layouts) > _MOST_LAYOUTS:
            self._layouts, self._layouts_version = {}, self.ledger.nodes.version
        if shape.key not in self._layouts:
            self._layouts[shape.key] = [Layout(shape, cut, self.ledger) for cut in shape.cuts]
        return self._layouts[shape.key]

    def refused_nodes(self, owner: str) -> Mask:
        position, refusals = self.ledger.nodes.position, self.refusals.of(owner)
        return self._mask([position[node] for node in refusals if node in position]) | (
            EVERY_NODE in refusals
        )

    def advance(self, now: float) -> None:
        self._now = now
        self.ledger.give_up_on_overdue(now)
        self.ledger.devices.forget_if_many()
        self.refusals.advance(now)
        if self.ledger.counts.overgrown:
            self.ledger.forget_counts()

    def next_change(self) -> float | None:
        """When time alone next changes what fits."""
        moments = (*self.refusals.moments(), *self.ledger.leaving.values())
        return min((moment for moment in moments if moment and moment > self._now), default=None)

    def has_rules(self, shape: Shape) -> bool:
        return bool(rules_for(self.ledger, shape))

    def whole_room(self, shape: Shape, room: NodeAmounts) -> NodeAmounts:
        """With the room of the pods that kube-scheduler would preempt for it."""
        return priority.with_preempted(self.ledger, room, shape.preempts_below)

    def restrictions(
        self,
        shape: Shape,
        layout: Layout,
        room: NodeAmounts,
        fresh: bool = False,
        heed_refusals: bool = True,
        heed_rules: bool = True,
        ignoring: Sequence[str] = (),
        whole_room: NodeAmounts | None = None,
    ) -> Restrictions:
        """What the cluster adds to the shape's own rules: now, or if `fresh` before any trial starts."""
        restrictions, pinned = (Restrictions(), False) if fresh else self._as_it_is(shape, heed_refusals)
        if heed_rules and (rules := rules_for(self.ledger, shape)):
            rules = [[rule for rule in each if rule.name not in ignoring] for each in rules]
            view = View(room, room if whole_room is None else whole_room, fresh, fresh or self.foresees)
            restrictions = restrict(self.ledger, shape, layout, rules, view, restrictions)
        if pinned or not shape.one_node_claims or not layout.size:
            return restrictions
        # The first pod to use a ReadWriteOnce claim settles the node for all: take the roomiest.
        trials = Capacity(layout, room, restrictions).whole_trials()
        if restrictions.counted:
            trials = trials * restrictions.counted.keep_allowed(trials > 0, 0, room)
        if whole_room is not None:
            trials = Capacity(layout, whole_room, restrictions).whole_trials() * (trials > 0)
        return replace(restrictions, open=self._mask([int(trials.argmax())] if trials.any() else []))

    def _as_it_is(self, shape: Shape, heed_refusals: bool) -> tuple[Restrictions, bool]:
        """And whether a claim that is in use has settled the node."""
        ledger, open_nodes = self.ledger, None
        if heed_refusals and self.refusals.of(shape.owner):
            open_nodes = ~self.refused_nodes(shape.owner)
        if any(ledger.claim_nodes(shape.namespace, claim) for claim in shape.one_pod_claims):
            open_nodes = self._mask([])
        pinned = False
        for claim in shape.one_node_claims:
            if nodes := ledger.claim_nodes(shape.namespace, claim):
                pinned = True
                open_nodes = self._mask(nodes[:1]) & (True if open_nodes is None else open_nodes)
        return Restrictions(open_nodes, ledger.pods_on(shape.owner) if shape.between else None), pinned

    def find(
        self, shape: Shape, room: NodeAmounts, trials: int = 1, penalty: Floats | None = None
    ) -> Iterator[Found]:
        """Room for this many trials at once, for each way of cutting them into pods that has it.

        After the best place come those on each kind of GPU, which a quota or a limit may count otherwise.
        """
        if shape.obstacle or (shape.one_pod_claims and trials > 1):
            return
        rooms = priority.rooms(self.ledger, room, shape.preempts_below)
        for each, layout in itertools.product(rooms, self.layouts(shape)):
            restrictions = self.restrictions(shape, layout, each, whole_room=rooms[-1])
            if penalty is not None:
                restrictions = replace(restrictions, penalty=penalty)
            if placements := _place(layout, each, restrictions, trials):
                yield Found(layout, placements)
                for nodes in layout.by_gpu_kind:
                    if placements := _place(layout, each, restrictions.within(nodes), trials):
                        yield Found(layout, placements)

    def find_more(
        self, shape: Shape, room: NodeAmounts, bundle: int, beside: Sequence[int]
    ) -> Iterator[Found]:
        """Room for one more pod of a trial that has pods on these nodes."""
        layout = self.layouts(shape)[0]
        restrictions = self.restrictions(shape, layout, room)
        if restrictions.siblings is not None:
            others = restrictions.siblings - np.bincount(beside, minlength=layout.size)
            restrictions = replace(restrictions, siblings=others)
        for each in priority.rooms(self.ledger, room, shape.preempts_below):
            if placement := Search(layout, each, restrictions).one_more(bundle, beside):
                yield Found(layout, [placement])

    def admits(self, shape: Shape, found: Found, room: NodeAmounts) -> bool:
        """Whether this very place has room, and the scheduling rules allow it."""
        layout, room = found.layout, self.whole_room(shape, room).scratch()
        restrictions = self.restrictions(shape, layout, room)
        if any(each.nodes[node] for each in restrictions.exclusions for _, node in found.pods()):
            return False
        for placement in found.placements:
            if restrictions.counted and not restrictions.counted.accept(placement, room):
                return False
            self.take(shape, Found(layout, [placement]), room)
        return all(room[each][pod[1]] >= 0 for pod in found.pods() for each, _ in layout.requests(*pod))

    def take(self, shape: Shape, found: Found, room: NodeAmounts, times: int = 1) -> None:
        found.layout.take(room, found.pods(), times)
        for bundle, node in found.pods() if self.ledger.counts.rows else ():
            room.add(node, self.ledger.counts.of(of_an_earlier_trial(shape.pods[bundle])), -times)

    def count(
        self,
        shape: Shape,
        room: NodeAmounts,
        limit: int = _MOST_TRIALS_COUNTED,
        fresh: bool = True,
        heed_rules: bool = True,
    ) -> int:
        if shape.obstacle:
            return 0
        limit = min(limit, 1) if shape.one_pod_claims else limit
        return max(
            Capacity(
                layout, room, self.restrictions(shape, layout, room, fresh, heed_rules=heed_rules)
            ).count(most_trials(self.ledger.devices, layout.needs, room, limit))
            for layout in self.layouts(shape)
        )

    def fits_at_once(self, shape: Shape) -> int:
        """By the nodes alone."""
        return self.count(shape, self.whole_room(shape, self.ledger.room(*TRIAL_USES)))

    def shortfall(
        self, shape: Shape, found: Found, freed: Charges, growing: bool = False, **how: bool
    ) -> Shortfall | None:
        if not self.ledger.quotas.apply_to(shape.namespace):
            return None
        has_service = not growing and (found.layout.pods > 1 or shape.elastic)
        charges = found.layout.charges(found.placements)
        return self.ledger.quotas.shortfall(
            shape.namespace, charges, len(found.placements) * has_service, freed, **how
        )

    def sample(self, layout: Layout, room: NodeAmounts) -> Found:
        """A place that shows what a trial would cost, even where it has no room."""
        nodes = [int(allowed.argmax()) for allowed in layout.allowed]
        placement = Search(layout, room, Restrictions()).trial() or [
            (bundle, nodes[bundle]) for bundle, count in enumerate(layout.counts) for _ in range(count)
        ]
        return Found(layout, [placement])

    def lasting_shortfall(self, shape: Shape, layouts: Sequence[Layout], trials: int) -> Shortfall | None:
        """Only if no place would pass. Warm pods and placeholders give way, so they do not count."""
        ledger = self.ledger
        if not ledger.quotas.apply_to(shape.namespace):
            return None
        idle = (*ledger.warm, *ledger.placeholders)
        freed: Charges = Counter(entry.facts.charge for entry in idle if entry.namespace == shape.namespace)
        shortfall = None
        places = [each for each in self.find(shape, ledger.room(Use.WARM)) if each.layout in layouts]
        for layout, placements in places or (self.sample(layout, ledger.free) for layout in layouts):
            shortfall = self.shortfall(shape, Found(layout, placements * trials), freed, for_message=True)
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
            facts = facts._replace(identity=of_an_earlier_trial(shape.pods[bundle]))
            self.ledger.book(slot, shape.namespace, facts, layout.needs[bundle])
            slots.append(slot)
        return tuple(slots)

    def _mask(self, positions: list[int]) -> Mask:
        mask = np.zeros(self.ledger.nodes.size, np.bool_)
        mask[positions] = True
        return mask
