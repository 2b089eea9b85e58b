"""`trialyard why` and `trialyard plan`."""

import json

import pytest
from click.testing import CliRunner

from tests.controllers.jobs import Job, X
from tests.placement.trial_groups import IDLE, Group, add_pod, manifest
from trialyard.cli import main


@pytest.fixture
def trialyard(cluster):
    def run(*words, kubeconfig=cluster.kubeconfig):
        return CliRunner().invoke(
            main.trialyard, [*map(str, words), "--kubeconfig", str(kubeconfig)], catch_exceptions=False
        )

    return run


def job_file(cluster, trials, bundle, *more, **template):
    spec = {"objective": {"metric": "score", "mode": "max"}, "parameters": [X], "maxTrials": trials}
    spec["trialTemplate"] = {**IDLE, "bundles": [bundle], **template}
    job = {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": "job"}, "spec": spec}
    path = cluster.dir / "job.yaml"
    path.write_text("\n---\n".join(map(json.dumps, (job, *more))))
    return path


def test_why_as_a_user_of_one_namespace(cluster, trialyard):
    cluster.add_nodes(3, simulated=True)
    cluster.add_nodes(2, simulated=True, taints=[{"key": "reserved", "effect": "NoSchedule"}])
    cluster.start_operator({"pools": [{"name": "default", "policy": "fifo"}]}, forked=True)
    user, elsewhere = cluster.user_kubeconfig(), cluster.new_namespace()
    job = Job(cluster, {**IDLE, "bundles": [{"cpu": 3}]}, maxTrials=5)
    job.until_counts(running=3, pending=2)
    job.until_waiting("ClusterBusy")

    lines = trialyard("why", "job", kubeconfig=user).stdout.splitlines()
    assert lines[0] == "TuningJob job is Running: 3 running, 2 pending; its pool holds 3 at once."
    assert lines[2].startswith("ClusterBusy: 2 trials wait: each needs 3 cpu.")
    assert lines[4:] == [
        "NODES  WHAT THEY LACK                      FREE ON EACH  WHICH",
        "    3  3 cpu                               1 cpu         node-1, node-2, node-3",
        "    2  has the untolerated taint reserved  4 cpu         node-4, node-5",
    ]
    undrawn = job.trials()[0]["name"].rpartition("-")[0] + "-4"
    for words in (("why", undrawn), ("trials", "job", "--phase", "pending")):
        assert "2 more trials wait and are not yet drawn" in trialyard(*words, kubeconfig=user).stderr
    running = trialyard("why", job.trials()[0]["name"], kubeconfig=user)
    assert running.exit_code == 0 and "is Running" in running.stdout

    cluster.apply(manifest("secret-project", [{"cpu": 4, "count": 3}], priority=0), elsewhere)
    job.patch(maxTrials=3)
    job.until_counts(pending=0)
    Group(cluster, "small", {"cpu": 1}).waits("Queued")
    answer = trialyard("why", "small", "-o", "json", kubeconfig=user).stdout
    assert json.loads(answer)["reason"] == "Queued" and "a job in another namespace" in answer
    assert "secret-project" not in answer and elsewhere not in answer

    assert "no TuningJob or TrialGroup 'absent'" in trialyard("why", "absent", kubeconfig=user).stderr
    assert "may not get" in trialyard("why", "secret-project", "-n", elsewhere, kubeconfig=user).stderr
    refused = trialyard("plan", job_file(cluster, 1, {"cpu": 1}), kubeconfig=user)
    assert refused.exit_code == 1 and "may not list nodes across the cluster" in refused.stderr


def test_plan_says_where_and_creates_nothing(cluster, trialyard):
    cluster.add_nodes(3, simulated=True)
    add_pod(cluster, "node-1", cpu=3)
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}}
    claim["spec"] = {"accessModes": ["ReadWriteMany"]}
    file = job_file(cluster, 12, {"cpu": 1}, claim, storage={"claimName": "shared"})
    (plan,) = json.loads(trialyard("plan", file, "-o", "json").stdout)
    assert (plan["wanted"], plan["starting"], plan["fitsAtOnce"]) == (12, 9, 9)
    assert plan["pods"] == {"node-1": 1, "node-2": 4, "node-3": 4}
    assert plan["waiting"]["message"].startswith("3 trials wait")
    assert "2 of 2 trials" in trialyard("plan", file, "--set", "spec.maxTrials=2").stdout
    shown = trialyard("plan", file)
    assert shown.exit_code == 0 and "9 of 12 trials would start now" in shown.stdout
    assert "    2             4  node-2, node-3" in shown.stdout
    assert (
        len(cluster.list("Pod")) == 1
        and not cluster.list("TuningJob")
        and not cluster.list("PersistentVolumeClaim")
    )


def test_plan_fails_if_none_would_start(cluster, trialyard):
    cluster.add_nodes(1, simulated=True)
    for bundle, template, told in (
        ({"cpu": 5}, {}, "NeverFits: 2 trials wait: each needs 5 cpu"),
        ({"cpu": 1}, {"podTemplate": {"spec": {"nodeSelecter": {}}}}, 'unknown field "spec.nodeSelecter"'),
        ({"cpu": 1}, {"pool": "gpus"}, "the pools are default"),
        ({"gpu": 1.5}, {}, "bundles[0].gpu"),
    ):
        result = trialyard("plan", job_file(cluster, 2, bundle, **template))
        assert result.exit_code == 1 and told in result.output


def test_plan_finds_the_installed_configuration(cluster, trialyard):
    cluster.add_nodes(1, simulated=True)
    metadata = {"name": "trialyard", "labels": {"app.kubernetes.io/name": "trialyard"}}
    cluster.apply(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "data": {"config.yaml": "sizes: {ours: {cpu: 2}}"},
        }
    )
    file, config = job_file(cluster, 9, {"size": "ours"}), cluster.dir / "config.yaml"
    config.write_text("sizes: {ours: {cpu: 1}}")
    assert "2 of 9 trials" in trialyard("plan", file).stdout
    assert "4 of 9 trials" in trialyard("plan", file, "--config", config).stdout
    cluster.delete("ConfigMap", "trialyard")
