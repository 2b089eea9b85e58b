"""The most trials of unlike bundles that some nodes hold, as an integer program.

Nodes with equal room are one kind. The unknowns are how many nodes of each kind get each full load.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trialyard.placement.packing import Bin, Vector, full_loads

_MOST_LOADS = 3000
# It runs on the operator's one thread.
_LIMITS = {"time_limit": 0.5, "node_limit": 200, "mip_rel_gap": 0}


class Filling(NamedTuple):
    trials: int
    # For each kind of node, its loads and how many nodes get each. They may come to more pods than needed.
    loads: tuple[tuple[tuple[Vector, int], ...], ...]
    is_best: bool


@lru_cache(maxsize=64)
def best_filling(kinds: tuple[Bin, ...], nodes: Vector, counts: Vector, limit: int) -> Filling | None:
    """None where there are too many ways to fill a node."""
    ways = full_loads(kinds, tuple(count * limit for count in counts))
    if ways is None or sum(map(len, ways)) > _MOST_LOADS:
        return None
    # Importing it takes time and memory that most operators never need to spend.
    from scipy.optimize import Bounds, LinearConstraint, milp

    columns = [(kind, load) for kind, loads in enumerate(ways) for load in loads]
    # The last unknown is the number of trials.
    uses = np.zeros((len(kinds), len(columns) + 1))
    uses[[kind for kind, _ in columns], range(len(columns))] = 1
    gives = np.array([*(load for _, load in columns), [-count for count in counts]]).T
    result = milp(
        [0] * len(columns) + [-1],
        constraints=[LinearConstraint(uses, ub=nodes), LinearConstraint(gives, lb=0)],
        integrality=1,
        bounds=Bounds(0, [*(nodes[kind] for kind, _ in columns), limit]),
        options=dict(_LIMITS),
    )
    if result.x is None:
        return None
    *times, trials = np.rint(result.x).astype(int).tolist()
    chosen: list[list[tuple[Vector, int]]] = [[] for _ in kinds]
    for (kind, load), each in zip(columns, times, strict=True):
        if each:
            chosen[kind].append((load, each))
    return Filling(trials, tuple(map(tuple, chosen)), result.status == 0)
