"""A trial's size as it is fixed before Kueue admits it, and its shape once Kueue has said where it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trialyard.api.base import Json
from trialyard.placement import gpus
from trialyard.placement.finder import Finder
from trialyard.placement.node_rules import Toleration, rules_of
from trialyard.placement.shape import Cut, PodNeed, Shape

Labels = tuple[tuple[str, str], ...]
# The resource that stands for a pod's `gpu`, and how many units of it.
GpuRequest = tuple[str, int]


class Size(NamedTuple):
    cut: Cut
    grants: tuple[gpus.Grant | None, ...]


@dataclass(frozen=True, slots=True)
class Assignment:
    """What Kueue grants the pods of one bundle."""

    count: int
    gpu: GpuRequest | None = None
    # Parts of a pod, from its flavors and admission checks: nodeSelector, tolerations, labels, annotations.
    additions: tuple[Json, ...] = ()
    # Under topology-aware scheduling: each domain's node labels, and how many pods go there.
    domains: tuple[tuple[Labels, int], ...] = ()


@dataclass(frozen=True)
class Assigned:
    shape: Shape
    assignments: tuple[Assignment, ...]
    # For each entry of the shape's cut: its bundle, and the index there of its first pod.
    members: tuple[tuple[int, int], ...]


def fixed_size(shape: Shape, finder: Finder, declared: gpus.Offers, fits: Callable[[Shape], int]) -> Size:
    """The fewest pods that the pool's nodes could hold, and the smallest slices that they offer."""
    # A flavor may yet bring the toleration for any taint.
    anywhere = (Toleration(operator="Exists"),)
    options = [
        replace(shape, cuts=(tuple(replace(n, rules=n.rules._replace(tolerations=anywhere)) for n in cut),))
        for cut in shape.cuts
    ]
    # The size of nodes that do not exist yet is unknown, so failing all, the smallest pods.
    chosen = next((at for at, option in enumerate(options[:-1]) if fits(option)), len(options) - 1)
    layout, grants = finder.layouts(options[chosen])[0], []
    for bundle, need in enumerate(layout.needs):
        nodes = np.flatnonzero(layout.allowed[bundle]).tolist() if need.gpu else []
        offered = {grant for node in nodes if (grant := layout.grant(bundle, node))}
        expected = need.grant((gpus.WHOLE, *declared))
        grants.append(min(offered, key=lambda each: (each.offer.size, each.offer.resource), default=expected))
    return Size(shape.cuts[chosen], tuple(grants))


def assign(shape: Shape, cut: int, assignments: Sequence[Assignment]) -> Assigned:
    """Each domain gets an entry of its own in the cut, so that exactly its count of pods goes there."""
    needs: list[PodNeed] = []
    members: list[tuple[int, int]] = []
    fixed = any(each.domains for each in assignments)
    for bundle, (need, assignment) in enumerate(zip(shape.cuts[cut], assignments, strict=True)):
        added = [rules_of(each) for each in assignment.additions]
        selector = {*need.rules.selector, *(label for each in added for label in each.selector)}
        tolerations = (*need.rules.tolerations, *(one for each in added for one in each.tolerations))
        first = 0
        for labels, count in assignment.domains or [((), assignment.count)]:
            rules = need.rules._replace(
                selector=tuple(sorted(selector.union(labels))), tolerations=tolerations
            )
            least = count if fixed else min(need.count, count)
            needs.append(replace(need, count=least, most=count, rules=rules, gpu_request=assignment.gpu))
            members.append((bundle, first))
            first += count
    narrowed = replace(
        shape,
        cuts=(tuple(needs),),
        pods=tuple(shape.pods[bundle] for bundle, _ in members if shape.pods),
        rules=tuple(shape.rules[bundle] for bundle, _ in members if shape.rules),
    )
    return Assigned(narrowed, tuple(assignments), tuple(members))
