"""The operator, a kubelet or a node goes away in mid-job."""

import os

import pytest

from tests.e2e.cluster.tools import run
from tests.e2e.counting import GATE, finish, in_mid_job, steps
from tests.e2e.namespace import example, group, job, sdk_template, template
from tests.harness import wait_for

# Its weights are the list of the steps that it has trained, and it counts every step in its own folder too.
SAVING = f"""
weights = (trial.restore_dir / "weights").read_text().split() if trial.restore_dir else []
for step in trial.steps():
    time.sleep(0.2)
    weights.append(step)
    with open(trial.trial_dir / "trained", "a") as trained:
        trained.write(".")
    metrics = {{"score": len(weights), "trained": (trial.trial_dir / "trained").stat().st_size}}
    trial.report(metrics, save=lambda folder: (folder / "weights").write_text(" ".join(map(str, weights))))
    if os.path.exists("{GATE}"):
        return
"""

disturbs_nodes = pytest.mark.skipif(
    "E2E_RESTART_KUBELET" not in os.environ, reason="the nodes of a cluster of your own are left alone"
)


def test_deleting_the_leaders_pod_loses_nothing(release, team):
    with in_mid_job(team):
        leader = release.leader()
        release.check_health()
        release.home.kubectl("delete", "pod", leader)
        assert release.leader() != leader
        release.home.kubectl("rollout", "status", "deployment/trialyard")


@disturbs_nodes
def test_restarting_the_kubelets_loses_no_report(release, team):
    def starts():
        events = team.kubectl(
            "get", "events", "--all-namespaces", "--field-selector=reason=Starting", "-o=name"
        )
        return len(events.split())

    with in_mid_job(team):
        nodes, before = {pod["spec"]["nodeName"] for pod in team.list("pods")}, starts()
        for node in nodes:
            run("sh", "-c", os.environ["E2E_RESTART_KUBELET"], env=os.environ | {"NODE": node})
        wait_for(lambda: starts() >= before + len(nodes), what="the kubelets to start again")


@disturbs_nodes
def test_draining_a_node_loses_no_step(release, team):
    claim, _ = example("shell/pbt.yaml")
    team.apply(claim, job("sdk", sdk_template(SAVING) | {"storage": {"claimName": "shared"}}, maxTrials=1))
    wait_for(lambda: any(step > 2 for step in steps(team).values()), what="the trial to report")
    [(name, before)] = team.trials("sdk").items()
    [node] = before["nodes"]
    try:
        run("kubectl", "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=2m")
        team.wait(f"trialgroup/{name}", attempt=2, phase="Running")
        finish(team)
    finally:
        run("kubectl", "uncordon", node)
    release.home.kubectl("rollout", "status", "deployment/trialyard")

    trial = team.trials("sdk")[name]
    assert (trial["phase"], trial["attempt"]) == ("Succeeded", 2)
    assert before["step"] < trial["step"] == trial["value"] == trial["reports"] == trial["metrics"]["trained"]


def test_new_pools_arrive_with_no_restart_and_a_bad_configuration_changes_nothing(release, team):
    before = release.pods().keys()
    release.upgrade(pools=[{"name": "new"}])
    wait_for(lambda: release.log().count("was reloaded") == 2, 180, what="both replicas to reload")
    release.home.patch(
        "configmap/trialyard", {"data": {"config.yaml": "pools: [{name: twice}, {name: twice}]"}}
    )
    wait_for(lambda: release.log().count("last good configuration") == 2, 180, what="their complaints")
    assert "twice" in release.log()
    team.apply(group("late", template("true", pool="new")))
    team.wait("trialgroup/late", phase="Succeeded")
    assert release.pods().keys() == before

    # A replica that starts has no good configuration to fall back on.
    release.home.kubectl("delete", "pod", release.leader(), "--wait=false")

    def last_words():
        states = [
            each for pod in release.pods().values() for each in pod["status"].get("containerStatuses", [])
        ]
        return [ended.get("message", "") for each in states if (ended := each["lastState"].get("terminated"))]

    [message] = wait_for(last_words, what="the new replica to exit")
    assert len(message.splitlines()) == 1
    assert "pools" in message and "twice" in message
    release.uninstall()
    release.upgrade(pools=[{"name": "default"}])
