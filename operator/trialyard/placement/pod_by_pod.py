"""Places a trial's pods one after another, for rules under which each pod changes where the next may go."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trialyard.api.trialgroup import Strategy
from trialyard.placement.layout import Layout, Placement, fitting
from trialyard.placement.node_amounts import Floats, Mask, NodeAmounts, lowest, totals_by
from trialyard.placement.restrictions import CountedRules

_MOST_DEAD_ENDS = 200


class PodByPod:
    def __init__(
        self, layout: Layout, room: NodeAmounts, usable: Mask | None, counted: CountedRules, cost: Floats
    ) -> None:
        self.cut_short = False
        self._layout = layout
        self._room = room.scratch()
        self._allowed = [each if usable is None else each & usable for each in layout.allowed]
        self._counted = counted
        self._cost = cost

    def trial(self) -> Placement | None:
        placed: Placement = []
        dead_ends: set[tuple[tuple[int, int], ...]] = set()
        stack = [self._next_pods(placed)]
        while stack:
            pod = next(stack[-1], None)
            if pod is None:
                stack.pop()
                dead_ends.add(tuple(sorted(placed)))
                if placed:
                    self._take(placed.pop(), -1)
                # Giving up one way of a large trial leaves a dead end for each of its pods.
                if len(dead_ends) > _MOST_DEAD_ENDS + self._layout.pods:
                    self.cut_short = True
                    break
            elif not dead_ends or tuple(sorted([*placed, pod])) not in dead_ends:
                placed.append(pod)
                if len(placed) == self._layout.pods:
                    return placed
                self._take(pod, 1)
                stack.append(self._next_pods(placed))
        return None

    def one_more(self, bundle: int, beside: Sequence[int]) -> Placement | None:
        for node in beside:
            # The room has them as an earlier trial's.
            self._room.add(node, self._counted.afterwards[bundle])
            self._room.add(node, self._counted.in_trial[bundle], -1)
        return next(([(bundle, node)] for node in self._nodes(bundle, beside)), None)

    def _take(self, pod: tuple[int, int], times: int) -> None:
        self._layout.take(self._room, [pod], times)
        self._room.add(pod[1], self._counted.in_trial[pod[0]], -times)

    def _next_pods(self, placed: Placement) -> Iterator[tuple[int, int]]:
        layout, beside = self._layout, [node for _, node in placed]
        left = np.array(layout.counts) - np.bincount(
            [each for each, _ in placed], minlength=len(layout.counts)
        )
        confined = layout.on_one_node or layout.strategy is Strategy.STRICT_PACK
        for bundle in np.flatnonzero(left).tolist():
            for node in self._nodes(bundle, beside):
                yield bundle, node
                # Among pods that are alike no choice is regretted, but that of the domain for all.
                if len(layout.counts) == 1 and (beside or not confined):
                    return

    def _nodes(self, bundle: int, beside: Sequence[int]) -> Iterator[int]:
        """The best first."""
        layout, room, rules = self._layout, self._room, self._counted.rules[bundle]
        fits = fitting(layout.asks[bundle], self._allowed[bundle], room)
        fits = self._counted.keep_allowed(fits, bundle, room)
        scores: list[Any] = [self._cost]
        if beside:
            on_node = np.bincount(beside, minlength=layout.size).astype(np.int64)
            in_domain = totals_by(layout.domain, on_node)[layout.domain]
            if layout.on_one_node and (layout.pods > 1 or layout.confined):
                fits &= on_node > 0
            elif layout.strategy is Strategy.STRICT_PACK:
                fits &= in_domain > 0
            elif layout.strategy is Strategy.STRICT_SPREAD:
                fits &= in_domain == 0
            sign = -1.0 if layout.strategy in (Strategy.PACK, Strategy.STRICT_PACK) else 1.0
            scores = [in_domain * sign, on_node * sign, *scores]
        if len(rules) > 1:
            scores = [np.zeros(layout.size) + sum(rule.crowding(room) for rule in rules), *scores]
        nodes = np.flatnonzero(fits)
        while nodes.size:
            best = nodes
            for score in scores:
                best = lowest(best, score[best])
            yield int(best[0])
            nodes = nodes[nodes != best[0]]
