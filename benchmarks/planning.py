"""How long planning one trial takes on 5,000 nodes, beside the same on 500.

    python -m benchmarks.planning

The clusters mix five kinds of node and are nearly full. No API server is involved: each figure is one cycle
of the operator's planner, after a pod event. The two sizes take turns, and figures are medians of CPU time.
"""

import random
import statistics
import time
from dataclasses import dataclass, replace
from typing import Any

from tests.placement.simulated_cluster import GPU, ZONE, SimulatedCluster, sliced
from trialyard.placement import packing

SMALL, LARGE, TARGET = 500, 5000, 3.0
RACK = "example.com/rack"
KINDS: list[dict[str, Any]] = [
    {"cpu": 8, "memory": 32},
    {"cpu": 16, "memory": 128},
    {"cpu": 64, "memory": 256},
    {"cpu": 32, "memory": 128, "resources": {GPU: 4}},
    {"cpu": 16, "memory": 64, "resources": {GPU: 4}, "labels": sliced(2)},
]
EIGHT = [
    {"cpu": 2, "memory": "4Gi", "gpu": 1},
    {"cpu": 1, "memory": "2Gi", "gpu": 0.5},
    *(
        {"cpu": cpu, "memory": f"{memory}Gi"}
        for cpu, memory in ((3, 2), (2, 8), (2, 3), (1, 6), (1, 1), (0.5, 2))
    ),
]
# Only three nodes are empty enough for any of these: each has room alone, but not all together.
CONTENDING = [
    {"cpu": 33 + number, "memory": "8Gi", "resources": {"example.com/license": 1}} for number in range(4)
]
CASES: dict[str, tuple[list[Any], dict[str, str]]] = {
    "1 bundle": ([{"cpu": 1, "memory": "2Gi"}], {}),
    "1 bundle, too large": ([{"cpu": 65}], {}),
    "8 bundles, Pack": (EIGHT, {}),
    "8 bundles, Spread": (EIGHT, {"strategy": "Spread"}),
    "8 bundles, StrictSpread": (EIGHT, {"strategy": "StrictSpread"}),
    "8 bundles, StrictSpread by rack": (EIGHT, {"strategy": "StrictSpread", "topologyKey": RACK}),
    "8 bundles, StrictPack by zone": (EIGHT, {"strategy": "StrictPack", "topologyKey": ZONE}),
    "8 bundles, StrictPack by rack": (EIGHT, {"strategy": "StrictPack", "topologyKey": RACK}),
    "8 bundles, StrictPack": (EIGHT, {"strategy": "StrictPack"}),
    "8 bundles, one too large, Pack": ([*EIGHT[:7], {"cpu": 24, "gpu": 4}], {}),
    "8 bundles, 4 after 3 nodes, Pack": ([*EIGHT[:4], *CONTENDING], {}),
    "8 bundles, 4 after 3 nodes, StrictSpread": ([*EIGHT[:4], *CONTENDING], {"strategy": "StrictSpread"}),
}


@dataclass(frozen=True)
class Row:
    case: str
    fits: bool
    # Milliseconds on the small cluster and on the large one.
    small: float
    large: float
    # The ratio with the wait put into words too, for a trial that does not fit.
    explained_ratio: float | None
    # The ratio for the first cycle after a node has changed, which rebuilds what the planner keeps of nodes.
    node_event_ratio: float

    @property
    def ratio(self) -> float:
        return self.large / self.small


def nearly_full(nodes: int) -> SimulatedCluster:
    rng, world = random.Random(0), SimulatedCluster()
    for number in range(nodes - 3):
        kind = rng.choice(KINDS)
        labels = {ZONE: f"zone-{number % 3}", RACK: f"rack-{number // 20}", **kind.get("labels", {})}
        (name,) = world.add_nodes(1, kind["cpu"], f"{kind['memory']}Gi", labels, kind.get("resources"))
        gpus = {GPU: rng.choice([3, 4, 4])} if "resources" in kind else {}
        cpu = kind["cpu"] * 1000 - rng.randrange(4000)
        world.add_pod(
            name, cpu=f"{cpu}m", memory=f"{int(kind['memory'] * 1024 * rng.uniform(0.8, 1))}Mi", **gpus
        )
    world.add_nodes(3, 64, "256Gi", {ZONE: "zone-0", RACK: "rack-0"}, {"example.com/license": 8})
    return world


def one_cycle(world: SimulatedCluster, demand: Any, node_event: bool) -> tuple[bool, float, float]:
    # An event comes first, as it would, and nothing is remembered of the last search.
    world.ledger.put_pod("others", world.add_pod("node-1", cpu="1m"), None)
    if node_event:
        node = world.ledger.nodes.node(0)
        world.ledger.put_node(node.name, replace(node, ready=not node.ready))
    packing.pack.cache_clear()
    began = time.process_time()
    plan = world.planner.plan([demand], world.now)
    planned = time.process_time()
    for explain in plan.waits.values():
        explain()
    explained = time.process_time()
    for start in plan.starts:
        for slot in start.slots:
            world.ledger.release(slot)
    return bool(plan.starts), (planned - began) * 1000, (explained - began) * 1000


def medians(
    worlds: list[SimulatedCluster], demands: list[Any], repeats: int, node_event: bool
) -> tuple[bool, list[float]]:
    """Planning on the small cluster and on the large one, then both again with the explanation."""
    pairs = list(zip(worlds, demands, strict=True))
    samples = [[one_cycle(*pair, node_event) for pair in pairs] for _ in range(repeats)]
    (fits,) = {outcome for turn in samples for outcome, _, _ in turn}
    return fits, [
        statistics.median(turn[size][part] for turn in samples) for part in (1, 2) for size in (0, 1)
    ]


def run(repeats: int = 100) -> list[Row]:
    worlds, rows = [nearly_full(SMALL), nearly_full(LARGE)], []
    for case, (bundles, fields) in CASES.items():
        demands = [world.job("job", 1, *bundles, **fields).demand() for world in worlds]
        fits, (small, large, small_told, large_told) = medians(worlds, demands, repeats, node_event=False)
        _, (small_anew, large_anew, _, _) = medians(worlds, demands, repeats, node_event=True)
        rows.append(
            Row(case, fits, small, large, None if fits else large_told / small_told, large_anew / small_anew)
        )
    return rows


def as_markdown(rows: list[Row]) -> str:
    sizes = f"{SMALL} nodes | {LARGE:,} nodes"
    lines = [
        f"| trial | fits | {sizes} | ratio (at most {TARGET:g}) | explained too | after a node event |",
        "| --- | --- | --- | --- | --- | --- | --- |",
    ]
    for row in rows:
        told = f"{row.explained_ratio:.1f}" if row.explained_ratio else ""
        figures = (
            f"{row.small:.2f} ms | {row.large:.2f} ms | {row.ratio:.1f} | {told} | {row.node_event_ratio:.1f}"
        )
        lines.append(f"| {row.case} | {'yes' if row.fits else 'no'} | {figures} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(as_markdown(run()))
