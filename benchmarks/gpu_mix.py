"""How long GPUs stand idle while a trial waits for some, beside the same under the last release.

    python -m benchmarks.gpu_mix

Jobs of 1, 2, 4 and 8 GPUs a trial, and of CPUs alone, come at random to 24 nodes of 8 GPUs and 8 plain ones.
None sets `placement`. The release's own planner is taken from git's history, and plays the same arrivals.
"""

import heapq
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.placement.simulated_cluster import GPU, SimulatedCluster

RELEASE, TARGET = "eb16647", 0.5
GPU_NODES, PLAIN_NODES, GPUS_A_NODE, CPUS_A_NODE = 24, 8, 8, 64
# Of all GPUs, the part that the arrivals ask for on average.
LOAD = 0.85
JOBS, TRIALS, PARALLELISM = 60, 12, 6
MINUTES = (10, 60)
BUNDLES = [{"cpu": 6 * gpus, "gpu": gpus} for gpus in (1, 2, 4, 8)] + [{"cpu": 16}]


class Outcome(NamedTuple):
    idle_gpu_hours: float
    used_gpu_hours: float


def play(seed: int, policy: str, jobs: int) -> Outcome:
    rng, sim = random.Random(seed), SimulatedCluster(policy=policy)
    sim.add_nodes(GPU_NODES, CPUS_A_NODE, resources={GPU: GPUS_A_NODE})
    sim.add_nodes(PLAIN_NODES, CPUS_A_NODE)
    all_gpus, mean_gpus = GPU_NODES * GPUS_A_NODE, sum(each.get("gpu", 0) for each in BUNDLES) / len(BUNDLES)
    gap = mean_gpus * TRIALS * sum(MINUTES) / 2 / (LOAD * all_gpus)
    # A job's arrival has no trial.
    events, bundles, lengths, moment = [], {}, {}, 0.0
    for name in (f"job{number}" for number in range(jobs)):
        moment += rng.expovariate(1 / gap)
        events.append((moment, name, ""))
        bundles[name], lengths[name] = rng.choice(BUNDLES), [rng.uniform(*MINUTES) for _ in range(TRIALS)]

    idle = used = 0.0
    timed: set[str] = set()
    while events:
        now, name, trial = heapq.heappop(events)
        if trial:
            job = sim.jobs[name]
            job.waiting = min(len(lengths[name]), job.waiting + 1)
            sim.end(job, trial)
        else:
            sim.job(name, PARALLELISM, bundles[name])
        sim.now = now * 60
        sim.plan()
        for job in sim.jobs.values():
            for new in [each for each in job.trials if each not in timed]:
                timed.add(new)
                heapq.heappush(events, (now + lengths[job.name].pop(), job.name, new))
        hours = (events[0][0] - now) / 60 if events else 0
        gpus = [(job, bundles[job.name].get("gpu", 0)) for job in sim.jobs.values()]
        busy = sum(job.running * each for job, each in gpus)
        used += busy * hours
        idle += (all_gpus - busy) * hours * any(job.waiting and each for job, each in gpus)
    return Outcome(idle, used)


def totals(seeds: int, jobs: int) -> dict[str, Outcome]:
    played = {policy: [play(seed, policy, jobs) for seed in range(seeds)] for policy in ("fairshare", "fifo")}
    return {policy: Outcome(*map(sum, zip(*each, strict=True))) for policy, each in played.items()}


def under_the_release(seeds: int, jobs: int) -> dict[str, Outcome]:
    """This same file, with the release's planner and its own simulated cluster."""
    command = ["git", "archive", RELEASE, "operator", "tests/placement"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        renamed = "from tests.placement.world import GPU, World as SimulatedCluster"
        Path(folder, "tests/placement/simulated_cluster.py").write_text(renamed)
        answer = subprocess.run(
            [sys.executable, "-c", Path(__file__).read_text(), str(seeds), str(jobs)],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": "operator"},
            stdout=subprocess.PIPE,
            check=True,
        )
    return {policy: Outcome(*each) for policy, each in json.loads(answer.stdout).items()}


def as_markdown(seeds: int = 2, jobs: int = JOBS) -> str:
    lines = [
        f"| policy | GPU hours used | idle while a trial waits | the release | ratio (at most {TARGET}) |",
        "| --- | --- | --- | --- | --- |",
    ]
    before = under_the_release(seeds, jobs)
    for policy, (idle, used) in totals(seeds, jobs).items():
        then = before[policy].idle_gpu_hours
        ratio = f"{idle / then:.2f}" if then else ""
        lines.append(f"| {policy} | {used:,.0f} | {idle:,.0f} | {then:,.0f} | {ratio} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(json.dumps(totals(*map(int, sys.argv[1:]))) if sys.argv[1:] else as_markdown())
