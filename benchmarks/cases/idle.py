"""Writes to the API server while trials wait and nothing changes."""

import time
from collections import Counter

from benchmarks.rig import Options, cpu_seconds, fresh_cluster, operated, require
from benchmarks.table import SIMULATED, Row, Target
from tests.controllers.jobs import Job, shell
from tests.harness import Cluster

_RUNNING, _WAITING = 20, 200
_SETTLE_SECONDS = 5
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION")


def idle(options: Options) -> list[Row]:
    """API writes with 200 trials waiting and nothing changing."""
    seconds = options.size(60, 8)
    with fresh_cluster() as cluster:
        cluster.add_nodes(2, cpu=_RUNNING // 2, simulated=True)
        with operated(
            options, cluster, "idle", "--leader-elect", "--lease-namespace", cluster.namespace
        ) as operator:
            job = Job(cluster, shell(cluster, "true"), maxTrials=_RUNNING + _WAITING)
            job.until_counts(running=_RUNNING, pending=_WAITING)
            job.until_waiting("ClusterBusy")
            time.sleep(_SETTLE_SECONDS)
            before, cpu_before = _writes(cluster), cpu_seconds(operator.pid)
            time.sleep(seconds)
            load = (cpu_seconds(operator.pid) - cpu_before) / seconds
            writes = _writes(cluster) - before
    require(
        writes.pop("leases", 0), "the API server counted no write of a Lease, so its counters are no proof"
    )
    case = f"API writes in {seconds} s with {_WAITING} trials waiting, Leases aside"
    kinds = ", ".join(f"{count:g} to {resource}" for resource, count in writes.items())
    return [
        Row(case, SIMULATED, "writes", writes.total(), target=Target(0, absolute=True), note=kinds),
        Row("operator CPU meanwhile", SIMULATED, "% of a core", 100 * load),
    ]


def _writes(cluster: Cluster) -> Counter[str]:
    """By resource, from every client."""
    writes = Counter[str]()
    for sample in cluster.server_metric("apiserver_request_total"):
        if sample.labels["verb"] in _WRITES:
            writes[sample.labels["resource"]] += sample.value
    return writes
