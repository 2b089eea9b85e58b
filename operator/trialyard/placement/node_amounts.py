"""Amounts by resource and node, as arrays: a question about every node is a few vector operations."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class NodeAmounts(dict[str, Ints]):
    """A resource's row is made when it is first asked for."""

    __slots__ = ("_make",)

    def __init__(self, make: Callable[[str], Ints]) -> None:
        self._make = make

    def __missing__(self, resource: str) -> Ints:
        row = self[resource] = self._make(resource)
        return row

    def add(self, node: int, amounts: Iterable[tuple[str, int]], times: int = 1) -> None:
        for resource, amount in amounts:
            self[resource][node] += amount * times

    def scratch(self) -> "NodeAmounts":
        """A copy to try things on. This one must not change while the copy is in use."""
        return NodeAmounts(lambda resource: self[resource].copy())


def zeros(size: int) -> Ints:
    return np.zeros(size, np.int64)


def lowest(nodes: Ints, scores: Ints | Floats) -> Ints:
    """Those of the nodes whose score is the lowest."""
    best: Ints = nodes[scores == scores.min()]
    return best


def totals_by(groups: Ints, values: Ints | Mask) -> Floats:
    """The sum of the values in each group, by the group's number."""
    return np.bincount(groups, weights=values).astype(np.float64, copy=False)
