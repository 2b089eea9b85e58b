"""How fast one-pod trials are placed, beside a bare client that creates the same pods."""

import asyncio
from collections.abc import Awaitable, Callable

from benchmarks import bare
from benchmarks.programs.trial import now
from benchmarks.rig import Options, fresh_cluster, operated
from benchmarks.table import SIMULATED, Row, Target
from tests.controllers.jobs import Job, shell
from tests.harness import Cluster
from trialyard.api.base import Json
from trialyard.kube.client import Api, connect

_PER_NODE = 10


def placing(options: Options) -> list[Row]:
    """2,000 one-pod trials placed on 200 simulated nodes."""
    nodes = options.size(200, 20)
    trials = nodes * _PER_NODE
    with fresh_cluster() as cluster:
        cluster.add_nodes(nodes, cpu=_PER_NODE, simulated=True)

        def submit(_: Api) -> Awaitable[Job]:
            return asyncio.to_thread(Job, cluster, shell(cluster, "true"), maxTrials=trials)

        with operated(options, cluster, "placing"):
            ours = asyncio.run(_binding_times(cluster, trials, submit))
        pods = [bare.copy_of(pod) for pod in cluster.list("Pod")]
    with fresh_cluster() as cluster:
        cluster.add_nodes(nodes, cpu=_PER_NODE, simulated=True)
        floor = asyncio.run(
            _binding_times(cluster, trials, lambda api: bare.create_all(api, cluster.namespace, pods))
        )

    case, baseline = f"{trials:,} trials placed on {nodes} nodes", "a bare client"
    rates = [(trials - 1) / (times[-1] - times[0]) for times in (ours, floor)]
    return [
        Row(case, SIMULATED, "s", ours[-1], floor[-1], baseline, Target(1.25)),
        Row("placing: start-up", SIMULATED, "s", ours[0], floor[0], baseline),
        Row("placing: steady state", SIMULATED, "pods a second", *rates, baseline),
    ]


async def _binding_times(cluster: Cluster, count: int, begin: Callable[[Api], Awaitable]) -> list[float]:
    bound: dict[str, float] = {}
    all_bound = asyncio.Event()

    def note(pod: Json) -> None:
        bound.setdefault(pod["metadata"]["name"], now())
        if len(bound) == count:
            all_bound.set()

    async with (
        connect(cluster.kubeconfig) as api,
        bare.watching(api, cluster.namespace, note, metadata_only=True),
    ):
        began = now()
        await begin(api)
        await all_bound.wait()
    return [moment - began for moment in bound.values()]
