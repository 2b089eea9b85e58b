"""ASHA, PBT, auto, groups and an elastic trial run together while everything around the operator fails.

TRIALYARD_FAULT_SEEDS=1-50 picks the seeds. A seed fixes the faults and their order, not their timing.
"""

import os
import random
from contextlib import closing

import pytest

from tests.faults.injector import CPUS, FAULTS, NODES, Injector, faults_of
from tests.faults.invariants import Invariants
from tests.faults.jobs import elastic_job, log_job, sdk_job, wait_for_end
from tests.faults.journal import Journal, check_no_gaps
from tests.faults.proxies import Proxies
from tests.faults.results import check_job, check_record
from tests.faults.volume import Volume
from tests.harness import wait_for
from trialyard.api.names import JOB_LABEL

FIRST_SEED, _, LAST_SEED = os.environ.get("TRIALYARD_FAULT_SEEDS", "1-2").partition("-")
STEPS = 9


@pytest.fixture
def volume(cluster):
    with closing(Volume(cluster)) as volume:
        yield volume


def start_jobs(cluster, retries):
    asha = {"scheduler": {"asha": {}}, "maxSteps": STEPS, "maxTrials": 6}
    pbt = {"scheduler": {"pbt": {"interval": 3}}, "maxSteps": 4 * STEPS, "maxTrials": 3}
    auto = {"search": {"algorithm": "auto"}, "confirm": {"top": 2, "seeds": 2}, "maxTotalSteps": 200}
    pair = {"bundles": [{"cpu": 1, "count": 2}], "strategy": "StrictSpread"}
    return [
        elastic_job(cluster, "elastic", {"retries": retries}),
        # It has ended by the time of most faults.
        sdk_job(cluster, "short", {"retries": retries}, seconds=0, maxTrials=3, maxSteps=2, parallelism=1),
        log_job(cluster, "logs", **asha),
        sdk_job(cluster, "sdk", {"retries": retries}, **asha),
        sdk_job(cluster, "pbt", {"retries": retries}, **pbt),
        sdk_job(cluster, "auto", {"retries": retries}, seconds=0.1, maxTrials=3, maxSteps=4, **auto),
        log_job(cluster, "pairs", pair, maxTrials=3, maxSteps=STEPS),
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


def test_each_pair_of_seeds_has_every_fault():
    for seed in (1, 3, 199):
        assert {*faults_of(seed), *faults_of(seed + 1)} >= set(FAULTS)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
def test_nothing_is_lost(cluster, volume, seed):
    cluster.add_nodes(NODES, cpu=CPUS)
    faults, journal, invariants = faults_of(seed), Journal(cluster.dir), Invariants(CPUS)
    if "fill_volume" in faults:
        volume.make_small()
    with closing(Proxies(cluster, random.Random(-seed), invariants)) as proxies:
        operator = proxies.start_operator()
        jobs = start_jobs(cluster, retries=10 if "fill_volume" in faults else 0)
        with closing(Injector(proxies, journal, volume, jobs, random.Random(seed))) as injector:
            injector.run(faults)
            (cluster.dir / "finish").touch()
            assert invariants.violations == []
            ends = {job.name: wait_for_end(job) for job in jobs}
        wait_for(lambda: not cluster.live_pods() and not cluster.list("Service"), 90)
        check_metrics(operator, {name: status for name, (_, status) in ends.items()})

    assert invariants.violations == []
    assert "Traceback" not in operator.log(), operator.log()[-6000:]
    reports = journal.by_trial()
    for name, statuses in invariants.statuses.items():
        check_no_gaps(reports.get(name, []), statuses)
    for name, (spec, status) in ends.items():
        # These include the TrialGroups that were tidied away.
        groups = [
            group for group in invariants.groups.values() if group["metadata"]["labels"][JOB_LABEL] == name
        ]
        check_job(spec, status, groups, journal, volume)
        check_record(status, groups)
    saved = {
        name: status["best"] for name, (spec, status) in ends.items() if "storage" in spec["trialTemplate"]
    }
    assert volume.checkpoints() == {best["checkpoint"]["path"] for best in saved.values()}
    assert {name: result["best"] for name, result in volume.results().items()} == saved
    print(f"seed {seed}: {dict(proxies.injected)}")
