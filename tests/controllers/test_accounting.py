"""Usage, limits and changes under way, as a user of one namespace and an administrator see them."""

import csv
import json
import time

import pytest

from tests.controllers.jobs import Job, shell
from tests.harness import wait_for
from tests.placement.simulated_cluster import GPU, sliced
from tests.placement.trial_groups import IDLE, Group


def test_limits_usage_and_pools(cluster):
    config = {"pools": [{"name": "default", "limits": {"*": {"gpu": 1}}, "namespaces": [cluster.namespace]}]}
    config["pools"][0]["weights"] = {"elsewhere": 2}
    (cluster.dir / "pools.json").write_text(json.dumps(config))
    operator, user = cluster.start_operator(config, forked=True), cluster.user_kubeconfig()
    cluster.add_nodes(1, cpu=8, simulated=True, labels=sliced(2), resources={GPU: 8})
    began = time.time()
    job = Job(cluster, {**IDLE, "bundles": [{"cpu": 2, "gpu": 0.5}]}, maxTrials=3)

    def ask(*words):
        return cluster.trialyard(*map(str, words)).stdout

    job.until_counts(running=2, pending=1)
    assert "1 gpu, of which it holds 1, and a trial needs 0.5" in job.until_waiting("Limit")
    assert "does not admit namespace elsewhere" in operator.log()
    assert operator.metric("trialyard_gpu_pod_info", tuningjob="job") == 2
    assert [
        " ".join(line.split()) for line in ask("pools", "--config", cluster.dir / "pools.json").splitlines()
    ][1:] == [
        "NAMESPACE HOLDS SHARE FAIR LIMIT RUNNING WAITING",
        f"{cluster.namespace} 1 gpu, 4 cpu 50% 100% 1 gpu 2 1 Limit",
    ]
    [pool] = json.loads(ask("pools", "-o", "json", "--kubeconfig", user))
    assert pool["total"] is None and pool["namespaces"][0]["held"] == {"cpu": 4, GPU: 2}

    wait_for(lambda: operator.metric("trialyard_usage_seconds_total", resource="gpu") > 3)
    operator.kill()
    # Falling silent takes a minute, so it is left to the simulation.
    silent = {"status": {"reason": "Silent", "message": "it has reported nothing"}}
    cluster.patch("TrialGroup", job.trials()[0]["name"], silent, subresource="status")
    operator.start()
    job.until(lambda status: "note" in status)
    assert all("silent" in ask(command, "job") for command in ("status", "trials", "why"))
    assert (operator.metric("trialyard_trials_silent"), operator.metric("trialyard_silent_gpus")) == (1, 0.5)
    cluster.evict(job.pods()[0]["metadata"]["name"])
    job.until(lambda status: "preempted" in status["usage"])
    job.patch(suspend=True)
    usage = job.until(lambda status: status["phase"] == "Suspended")["usage"]
    assert 3 < usage["gpuSeconds"] < time.time() - began + 2
    assert usage["cpuSeconds"] == pytest.approx(4 * usage["gpuSeconds"], abs=0.1)
    of_trials = sum(trial.get("usage", {}).get("gpuSeconds", 0) for trial in job.trials())
    assert of_trials == pytest.approx(usage["gpuSeconds"], abs=2)

    wait_for(lambda: not job.pods())
    [row] = csv.DictReader(ask("usage", "-o", "csv", "--kubeconfig", user).splitlines())
    assert float(row["gpuHours"]) * 3600 == pytest.approx(usage["gpuSeconds"], abs=1)
    assert 0 < float(row["preemptedGpuHours"]) < float(row["gpuHours"])
    assert ask("usage", "-A").splitlines()[1].split()[:3] == [cluster.namespace, "job", "default"]
    cluster.delete("TuningJob", "job")
    wait_for(lambda: not operator.metric("trialyard_job_info"))
    assert operator.metric("trialyard_usage_seconds_total", namespace=cluster.namespace, resource="gpu") > 0


def test_priority_and_timeouts_change_while_trials_run(cluster):
    pool = {"name": "default", "preemption": True, "maxPriority": 5, "reclaimGracePeriod": "1s"}
    cluster.start_operator({"pools": [pool | {"maxTrialTimeout": "1h"}]}, forked=True)
    cluster.add_nodes(1, cpu=1)
    first = Group(cluster, "first", {"cpu": 1}, command=["sleep", "600"])
    first.until(phase="Running")
    job = Job(cluster, shell(cluster, "echo score=1; exec sleep 600"), maxTrials=1)
    job.until_waiting("ClusterBusy")

    job.patch(trialTemplate={"priority": 9})
    assert "maxPriority" in job.until_waiting("Rejected")
    job.patch(trialTemplate={"priority": 1})
    wait_for(lambda: job.trials() and job.trials()[0].get("lastReportTime"))
    assert job.groups()[0]["spec"]["priority"] == 1
    wait_for(lambda: "preempted once" in cluster.trialyard("why", "first").stdout)
    with pytest.raises(Exception, match=r"trialTemplate\.retries.*cannot be changed"):
        job.patch(trialTemplate={"retries": 2})
    cluster.patch("TrialGroup", job.trials()[0]["name"], {"spec": {"timeout": "5m"}})
    wait_for(lambda: job.events("ChangeIgnored"))

    job.patch(trialTemplate={"timeout": "1s"})
    job.ended()
    assert job.trials()[0]["reason"] == "Timeout"
    first.until(phase="Running")
    cluster.patch("TrialGroup", "first", {"spec": {"timeout": "1s"}})
    first.until(reason="Timeout")
