"""ASHA, PBT, groups and an elastic trial run together while everything around the operator fails.

TRIALYARD_FAULT_SEEDS=1-50 picks the seeds. A seed fixes the faults and their order, not their timing.
"""

import contextlib
import os
import random

import pytest

from tests.faults.injector import CPUS, NODES, Injector
from tests.faults.invariants import Invariants
from tests.faults.jobs import check_job, elastic_job, log_job, sdk_job, wait_for_end
from tests.faults.journal import Journal, check_no_gaps
from tests.faults.proxies import Proxies
from tests.harness import wait_for

FIRST_SEED, _, LAST_SEED = os.environ.get("TRIALYARD_FAULT_SEEDS", "1-2").partition("-")
STEPS = 9


def start_jobs(cluster):
    asha = {"scheduler": {"asha": {}}, "maxSteps": STEPS, "maxTrials": 14}
    pair = {"bundles": [{"cpu": 1, "count": 2}], "strategy": "StrictSpread"}
    return [
        elastic_job(cluster, "elastic"),
        log_job(cluster, "logs", **asha),
        sdk_job(cluster, "sdk", **asha),
        sdk_job(cluster, "pbt", maxTrials=3, maxSteps=4 * STEPS, scheduler={"pbt": {"interval": 3}}),
        log_job(cluster, "pairs", pair, maxTrials=4, maxSteps=STEPS),
    ]


def check_metrics(operator, statuses):
    samples = operator.metrics()
    for name, status in statuses.items():
        for phase, count in status["trials"].items():
            wanted = {("tuningjob", name), ("phase", phase)}
            shown = [n for (kind, has), n in samples.items() if kind == "trialyard_trials" and wanted <= has]
            assert sum(shown) == count, (name, phase)
    wait_for(
        lambda: operator.metric("trialyard_pool_resources", resource="cpu", state="free") == NODES * CPUS
    )


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
def test_nothing_is_lost(cluster, seed):
    cluster.add_nodes(NODES, cpu=CPUS)
    volume, journal, invariants = cluster.add_claim(), Journal(cluster.dir), Invariants(CPUS)
    with contextlib.closing(Proxies(cluster, random.Random(-seed), invariants)) as proxies:
        operator = proxies.start_operator()
        jobs = start_jobs(cluster)

        Injector(proxies, journal, jobs, random.Random(seed)).run()
        (cluster.dir / "finish").touch()

        assert invariants.violations == []
        ends = {job: wait_for_end(job) for job in jobs}
        wait_for(lambda: not cluster.list("Pod") and not cluster.list("Service"), 90)
        check_metrics(operator, {job.name: status for job, (_, status) in ends.items()})
    assert invariants.violations == []
    assert "Traceback" not in operator.log(), operator.log()[-6000:]
    reports = journal.by_trial()
    for name, statuses in invariants.statuses.items():
        check_no_gaps(reports.get(name, []), statuses)
    for job, (spec, status) in ends.items():
        check_job(spec, status, job.groups(), reports)
    on_disk = {f"/mnt/trialyard/{path.relative_to(volume)}" for path in volume.glob("*/checkpoints/*/*")}
    bests = [status["best"] for _, status in ends.values()]
    assert on_disk == {best["checkpoint"]["path"] for best in bests if "checkpoint" in best}
    print(f"seed {seed}: {dict(proxies.injected)}")
