"""The operator's processor time and memory as a job and its cluster grow."""

import asyncio
from statistics import mean

from benchmarks import bare
from benchmarks.programs.trial import Work, arrivals, now, read_calls
from benchmarks.rig import Options, cpu_seconds, fresh_cluster, operated, peak_mebibytes, require
from benchmarks.table import SANDBOX, SIMULATED, Row, Target, number
from benchmarks.tuners import idle_ray_mebibytes, submit
from tests.controllers.jobs import Job
from tests.harness import Cluster, Operator, wait_for
from trialyard.api.base import Json
from trialyard.api.names import trial_name
from trialyard.kube.client import connect

_PODS_PER_NODE = 20
_PATIENCE = 1800


def scale(options: Options) -> list[Row]:
    """CPU per trial in a job of 10,000; then memory and a restart among 1,000 nodes and 20,000 pods."""
    small, large, nodes = options.size((1000, 10_000, 1000), (100, 400, 20))
    # The machine's speed drifts by more than the target allows, so small jobs run on both sides of the large.
    small_costs = [_small_job_cost(options, small, turn) for turn in (1, 2)]
    with fresh_cluster() as cluster:
        with operated(options, cluster, "scale-large") as operator:
            large_cost = _cpu_per_trial(cluster, operator, large)
        with options.profiling(operator.pid, "scale-crowding"):
            _crowd(cluster, nodes)
        first_peak = peak_mebibytes(operator.pid)
        away = _restart(options, cluster, operator, large)
        second_peak = peak_mebibytes(operator.pid)
    small_costs += [_small_job_cost(options, small, turn) for turn in (3, 4)]
    size = f"{large:,} trials, {nodes:,} nodes and {nodes * _PODS_PER_NODE:,} other pods"
    return [
        Row(
            f"operator CPU per trial in a job of {large:,}",
            SANDBOX,
            "ms",
            large_cost,
            mean(small_costs),
            f"in jobs of {small:,} ({', '.join(map(number, small_costs))})",
            Target(1.2),
        ),
        Row(
            f"operator's peak memory with {size}",
            SIMULATED,
            "MiB",
            max(first_peak, second_peak),
            idle_ray_mebibytes(),
            "Ray, idle",
            Target(400, absolute=True),
            note=f"{number(first_peak)} before a restart, {number(second_peak)} after",
        ),
        Row("planning again after a restart there", SIMULATED, "s", away, target=Target(30, absolute=True)),
    ]


def _small_job_cost(options: Options, trials: int, turn: int) -> float:
    with fresh_cluster() as cluster, operated(options, cluster, f"scale-small-{turn}") as operator:
        return _cpu_per_trial(cluster, operator, trials)


def _cpu_per_trial(cluster: Cluster, operator: Operator, trials: int) -> float:
    """From when all pods run: a fixed cost of starting would make the small job look dearer than it is."""
    work = Work(trials, steps=4, rule="asha", folder=str(cluster.dir))
    cluster.add_nodes(2, cpu=work.at_once // 2)
    job = submit(cluster, work)
    wait_for(lambda: len(arrivals(work)) >= work.at_once, 120)
    before, began = cpu_seconds(operator.pid), now()
    status = job.ended(timeout=_PATIENCE)
    spent = cpu_seconds(operator.pid) - before
    require(status["done"] == trials and not status["trials"]["failed"], f"the job ended as {status}")
    return 1000 * spent / sum(call.ended > began for call in read_calls(work))


def _crowd(cluster: Cluster, count: int) -> None:
    nodes, namespace = cluster.add_nodes(count, cpu=32, simulated=True), cluster.new_namespace()

    async def create() -> None:
        async with connect(cluster.kubeconfig) as api:
            pods = (_other_pod(each, nodes[each % count]) for each in range(count * _PODS_PER_NODE))
            await bare.create_all(api, namespace, pods)

    asyncio.run(create())
    path, pending = cluster.api.path("Pod", namespace), {"fieldSelector": "status.phase=Pending", "limit": 1}
    wait_for(lambda: not cluster.api.request("GET", path, **pending)["items"], _PATIENCE)


def _other_pod(index: int, node: str) -> Json:
    requests = {"cpu": f"{100 + index % 900}m", "memory": f"{128 + index % 1024}Mi"}
    container = {"name": "server", "image": "server", "resources": {"requests": requests}}
    labels = {"app": f"service-{index // 50}", "pod-template-hash": f"{index // 50:010x}", "tier": "web"}
    return {
        "metadata": {"name": f"other-{index}", "labels": labels},
        "spec": {"nodeName": node, "containers": [container]},
    }


def _restart(options: Options, cluster: Cluster, operator: Operator, trials: int) -> float:
    """Seconds until the large job, given one more trial while the operator was down, runs it."""
    job = Job(cluster)
    wait_for(lambda: not job.pods())
    operator.kill()
    job.patch(maxTrials=trials + 1)
    began = now()
    operator.start(wait=False)
    with options.profiling(operator.pid, "scale-restart"):
        # Its pod may come and go between two looks, so the trial's own record is asked.
        name = trial_name(job.name, cluster.get("TuningJob", job.name)["metadata"]["uid"], trials)
        wait_for(lambda: "startTime" in (cluster.get("TrialGroup", name) or {}).get("status", {}), _PATIENCE)
        away = now() - began
    job.until(lambda status: status["total"] == trials + 1 and not status["trials"]["pending"])
    return away
