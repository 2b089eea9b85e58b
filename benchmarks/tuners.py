"""Runs one piece of `Work` under either tuner, never both at once, and reads what the trials wrote down."""

import itertools
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace

from benchmarks.programs import trial
from benchmarks.programs.trial import Call, Work, now
from benchmarks.rig import ROOT, Options, fresh_cluster, operated, require, scratch, tool
from benchmarks.table import SANDBOX, Row
from tests.controllers.jobs import SHARED, Job
from tests.harness import Cluster

RAY = "Ray Tune"
_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
_PATIENCE = 900
_SCHEDULERS = {
    None: {},
    "asha": {"asha": {"graceSteps": trial.ASHA_GRACE, "reductionFactor": trial.ASHA_FACTOR}},
    "pbt": {"pbt": {"interval": trial.PBT_INTERVAL}},
}


@dataclass(frozen=True)
class Run:
    calls: list[Call]
    submitted: float
    all_running: float
    heard_at: float
    """When the tuner was seen to have every report."""

    @property
    def reports(self) -> int:
        return sum(len(call.steps) for call in self.calls)

    @property
    def first_step(self) -> float:
        return min(step.began for call in self.calls for step in call.steps)


def successive(calls: list[Call], key: Callable[[Call], Hashable]) -> Iterator[tuple[Call, Call]]:
    alike = defaultdict(list)
    for call in calls:
        alike[key(call)].append(call)
    for series in alike.values():
        yield from itertools.pairwise(series)


def gaps(calls: list[Call]) -> list[float]:
    """Milliseconds from a return of the trial function to its next call in the same process."""
    return [1000 * (new.began - old.ended) for old, new in successive(calls, lambda call: call.pid)]


def blocks(calls: list[Call], steps: list[int]) -> list[float]:
    """Milliseconds inside `report`, at these steps."""
    wanted = (step for call in calls for step in call.steps if step.number in steps)
    return [1000 * (step.reported - step.worked) for step in wanted if step.reported]


def start_up(case: str, ours: Run, rays: Run) -> Row:
    seconds = [run.all_running - run.submitted for run in (ours, rays)]
    return Row(f"{case}: start-up", SANDBOX, "s", *seconds, RAY)


def python_template(module: str, *arguments: object, **fields: object) -> dict:
    command = [sys.executable, "-m", f"benchmarks.programs.{module}", *map(str, arguments)]
    return {"image": "bench", "command": command, "bundles": [{"cpu": 1}], **fields}


def submit(cluster: Cluster, work: Work) -> Job:
    template = python_template("on_trialyard", env=[{"name": trial.VARIABLE, "value": work.to_json()}])
    return Job(
        cluster,
        template | ({"storage": SHARED} if work.rule == "pbt" else {}),
        maxTrials=work.trials,
        maxSteps=work.steps,
        parallelism=work.at_once,
        scheduler=_SCHEDULERS[work.rule],
        search={"algorithm": work.search, "seed": 0},
    )


def on_trialyard(options: Options, name: str, work: Work) -> Run:
    with fresh_cluster() as cluster:
        work = replace(work, folder=str(cluster.dir))
        cluster.add_nodes(2, cpu=work.at_once // 2)
        if work.rule == "pbt":
            cluster.add_claim()
        with operated(options, cluster, name) as operator:
            submitted = now()
            job = submit(cluster, work)
            heard_at = _watch_to_the_end(cluster, work)
            job.ended()
            decisions = operator.metric("trialyard_decisions_total")
        statuses = job.trials()
        require(all(each["phase"] != "Failed" for each in statuses), f"a trial failed: {statuses[:3]}")
        if work.rule == "asha" and work.tied:
            due = work.trials * len(work.rungs)
            require(decisions == due, f"{due} decisions were due, and the operator made {decisions:g}")
        return _run(work, submitted, heard_at, sum(each["reports"] for each in statuses))


def _watch_to_the_end(cluster: Cluster, work: Work) -> float:
    """When the API server showed the last trial as ended, which is with all its reports."""
    path, ended = cluster.api.path("TrialGroup", cluster.namespace), set()
    deadline = now() + _PATIENCE
    while now() < deadline:
        with cluster.api.open("GET", path, watch="true", timeoutSeconds=60) as events:
            for group in (json.loads(line)["object"] for line in events):
                if isinstance(status := group.get("status"), dict) and "completionTime" in status:
                    ended.add(group["metadata"]["name"])
                if len(ended) == work.trials:
                    return now()
        job = cluster.get("TuningJob", "job").get("status", {})
        require(job.get("phase") != "Failed", f"the job failed: {job}")
    raise TimeoutError(f"only {len(ended)} of {work.trials} trials ended")


def on_ray(work: Work) -> Run:
    with scratch() as folder:
        work = replace(work, folder=str(folder))
        figures = _start_ray(work)
        return _run(work, figures["submitted"], figures["heard_at"], figures["reports"])


def idle_ray_mebibytes() -> float:
    with scratch() as folder:
        return _start_ray(Work(trials=0, steps=0, at_once=os.cpu_count(), folder=str(folder)))["mebibytes"]


def _start_ray(work: Work) -> dict[str, float]:
    unshare = _UNSHARE if os.geteuid() == 0 else [*_UNSHARE, "--map-root-user"]
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": str(ROOT), trial.VARIABLE: work.to_json()}
    done = subprocess.run(
        [*unshare, tool("python"), "-m", "benchmarks.programs.on_ray"],
        env=os.environ | variables,
        cwd=work.folder,
        capture_output=True,
        text=True,
        timeout=_PATIENCE,
    )
    require(done.returncode == 0, f"Ray failed:\n{done.stderr[-3000:]}")
    with open(f"{work.folder}/ray.json") as figures:
        return json.load(figures)


def _run(work: Work, submitted: float, heard_at: float, heard: float) -> Run:
    arrivals = trial.arrivals(work)
    require(len(arrivals) >= work.at_once, f"only {len(arrivals)} of {work.at_once} processes ran a trial")
    run = Run(trial.read_calls(work), submitted, arrivals[work.at_once - 1], heard_at)
    # Under PBT, Ray may train a step that it then throws away.
    require(work.rule == "pbt" or heard == run.reports, f"{run.reports} reports were made, and {heard} heard")
    return run
