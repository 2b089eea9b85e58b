"""ASHA, PBT and groups run together while everything around the operator fails.

TRIALYARD_FAULT_SEEDS=1-50 picks the seeds. A seed fixes the faults and their order, not their timing.
"""

import contextlib
import json
import os
import random
import time
from collections import Counter

import pytest

from tests.controllers.jobs import ENDED, SHARED, Job, sdk, shell, trained
from tests.faults.proxies import Proxies
from tests.faults.witness import Witness
from tests.harness import wait_for

FIRST_SEED, _, LAST_SEED = os.environ.get("TRIALYARD_FAULT_SEEDS", "1-2").partition("-")
NODES, CPUS, STEPS = 3, 3, 9
EPOCHS = f'for i in $(seq {STEPS}); do sleep 0.25; echo "step=$i score=$X attempt=$TRIALYARD_ATTEMPT"; done'


class Storm:
    """Each fault lasts until the trials have moved on, or for a few seconds where they cannot."""

    def __init__(self, cluster, operator, proxies, rng):
        self.cluster, self.operator, self.proxies, self.rng = cluster, operator, proxies, rng

    def rage(self):
        faults = [
            self.kill_between_writes,
            self.kill_between_writes,
            self.expire_watches,
            self.cut_trials_off,
        ]
        faults += [
            self.delete_pod,
            self.delete_pod,
            self.delete_node,
            self.rng.choice([self.kill, self.restart_servers]),
        ]
        self.rng.shuffle(faults)
        self.proxies.fault_rate = 0.03
        for fault in faults:
            self._until_trials_move()
            fault()
            self.proxies.injected[fault.__name__] += 1
        self.proxies.fault_rate = 0

    def _until_trials_move(self, steps=2):
        before, deadline = len(trained(self.cluster)), time.monotonic() + steps / 2
        wait_for(lambda: len(trained(self.cluster)) >= before + steps or time.monotonic() > deadline)

    def kill(self):
        self.operator.kill()
        self.delete_pod()
        self.operator.start()

    def kill_between_writes(self):
        self.proxies.writes_until_kill, deadline = self.rng.randint(1, 12), time.monotonic() + 5
        wait_for(lambda: not self.operator.running or time.monotonic() > deadline)
        self.proxies.writes_until_kill = None
        self.operator.kill()
        self.operator.start()

    def restart_servers(self):
        self.cluster.sandbox.restart(*self.rng.choice([["kube-apiserver"], ["etcd", "kube-apiserver"]]))

    def expire_watches(self):
        self.proxies.expire_watches()
        self.delete_pod(grace=0)

    def cut_trials_off(self):
        self.proxies.cut_link()
        self._until_trials_move(steps=8)
        self.proxies.link_is_cut = False

    def delete_pod(self, grace=None):
        if pods := self.cluster.list("Pod"):
            self.cluster.delete("Pod", self.rng.choice(pods)["metadata"]["name"], grace)

    def delete_node(self):
        self.cluster.delete("Node", self.rng.choice(self.cluster.list("Node"))["metadata"]["name"])
        self.cluster.add_nodes(1, cpu=CPUS)


def operator_behind(proxies, cluster):
    kubeconfig = json.loads(cluster.kubeconfig.read_text())
    kubeconfig["clusters"][0]["cluster"] = {"server": proxies.api_url}
    (path := cluster.dir / "through-proxy").write_text(json.dumps(kubeconfig))
    operator = cluster.start_operator(kubeconfig=path, args=["--report-url", proxies.report_url])
    proxies.kill, proxies.report_port = operator.kill, operator.report_port
    return operator


def start_jobs(cluster):
    asha = {"scheduler": {"asha": {}}, "maxSteps": STEPS}
    stored = sdk(cluster, 1, {"storage": SHARED}, seconds=0.25)
    pair = shell(cluster, EPOCHS, bundles=[{"cpu": 1, "count": 2}], strategy="StrictSpread")
    return {
        Job(cluster, shell(cluster, EPOCHS), "logs", maxTrials=14, **asha): 14,
        Job(cluster, stored, "sdk", maxTrials=14, **asha): 14,
        Job(cluster, stored, "pbt", maxTrials=3, maxSteps=4 * STEPS, scheduler={"pbt": {"interval": 3}}): 3,
        Job(cluster, pair, "pairs", maxTrials=4, maxSteps=STEPS): 4,
    }


def check_job(job, total, operator, steps):
    status = job.until(lambda status: status["phase"] in ENDED and status["swept"], 240)
    groups, trials = job.groups(), job.trials()
    phases = Counter(trial["phase"].lower() for trial in trials)
    assert (status["phase"], len(trials), phases["succeeded"] + phases["stopped"]) == (
        "Succeeded",
        total,
        total,
    ), trials
    assert +Counter(status["trials"]) == phases
    assert {
        phase: operator.metric("trialyard_trials", tuningjob=job.name, phase=phase)
        for phase in status["trials"]
    } == status["trials"]
    for group, trial in zip(groups, trials, strict=True):
        own = [step for step in steps if step["trial"] == trial["name"]]
        given = {group["spec"]["params"]["x"], *(exploit["params"]["x"] for exploit in trial["lineage"])}
        assert {step["x"] for step in own} <= given, "it trained on a decision that was not kept"
        assert trial["failures"] == 0, trial
        if trial["phase"] == "Stopped":
            assert trial["history"][-1] == {
                "step": trial["step"],
                "value": trial["value"],
                "decision": "stop",
            }
            continue
        last = [sum(x for _, x in step["weights"]) for step in own if step["step"] == trial["step"]]
        assert trial["step"] == (4 * STEPS if job.name == "pbt" else STEPS), trial
        assert trial["value"] in (last if trial["sdk"] else given), trial
    return status


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
def test_nothing_is_lost(cluster, seed):
    cluster.add_nodes(NODES, cpu=CPUS)
    volume, witness = cluster.add_claim(), Witness(CPUS)
    with contextlib.closing(Proxies(cluster.sandbox, random.Random(-seed), witness)) as proxies:
        operator = operator_behind(proxies, cluster)
        jobs = start_jobs(cluster)

        Storm(cluster, operator, proxies, random.Random(seed)).rage()

        assert witness.violations == []
        for job in jobs:
            job.until(lambda status: status["phase"] in ENDED, 240)
        statuses = [check_job(job, total, operator, trained(cluster)) for job, total in jobs.items()]
        wait_for(lambda: not cluster.list("Pod") and not cluster.list("Service"), 90)
        wait_for(
            lambda: operator.metric("trialyard_pool_resources", resource="cpu", state="free") == NODES * CPUS
        )
        assert witness.violations == []
        assert "Traceback" not in operator.log(), operator.log()[-6000:]
    on_disk = {f"/mnt/trialyard/{path.relative_to(volume)}" for path in volume.glob("*/checkpoints/*/*")}
    assert on_disk == {
        status["best"]["checkpoint"]["path"] for status in statuses if "checkpoint" in status["best"]
    }
    print(f"seed {seed}: {dict(proxies.injected)}")


@contextlib.contextmanager
def killed_once(cluster, cpus, is_the_moment):
    """Kills the operator as the first write that `is_the_moment` lands, and starts it again."""

    class Trigger(Witness):
        def landed(self, method, path, body):
            super().landed(method, path, body)
            if is_the_moment(path, body) and not proxies.injected["kill between writes"]:
                proxies.writes_until_kill = 1

    cluster.add_nodes(1, cpu=cpus)
    with contextlib.closing(Proxies(cluster.sandbox, random.Random(0), Trigger(cpus))) as proxies:
        operator = operator_behind(proxies, cluster)
        yield
        wait_for(lambda: not operator.running)
        operator.start()
        Job(cluster).ended()


@pytest.mark.parametrize(
    "is_the_moment",
    [lambda path, _: path.endswith("/pods"), lambda _, body: b'"successor"' in body],
    ids=["a pod before its trial's first status", "a hand-over before its successor's status"],
)
def test_a_kill_at_an_implied_start_runs_nothing_twice(cluster, is_the_moment):
    with killed_once(cluster, 1, is_the_moment):
        job = Job(cluster, sdk(cluster, seconds=0.5), maxTrials=4, maxSteps=2)

    assert {(trial["attempt"], trial["reports"]) for trial in job.trials()} == {(1, 2)}
    assert len(trained(cluster)) == 4 * 2
    assert len({step["pid"] for step in trained(cluster)}) == 1


def test_a_member_whose_turn_after_an_exploit_was_not_stored_goes_on(cluster):
    operator = cluster.start_operator()
    cluster.add_nodes(1)
    cluster.add_claim()
    search = {"startWith": [{"x": 0.9}, {"x": 0.01}]}
    template = sdk(cluster, 1, {"storage": SHARED}, seconds=0.1)
    job = Job(cluster, template, scheduler={"pbt": {"interval": 4}}, maxSteps=80, maxTrials=2, search=search)

    wait_for(lambda: any(step["changed"] for step in trained(cluster)))
    operator.kill()
    operator.start()

    job.ended()
    assert {trial["name"]: trial["reports"] for trial in job.trials()} == Counter(
        step["trial"] for step in trained(cluster)
    )
    assert len({step["pid"] for step in trained(cluster)}) == 2
