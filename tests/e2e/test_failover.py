"""The operator is replaced in mid-job. Each program counts its reports, so a lost or doubled one shows."""

import contextlib
import shutil

import yaml

from tests.e2e.cluster.tools import ClusterError
from tests.e2e.namespace import group, job, sdk_template, template
from tests.e2e.release import CHART
from tests.harness import wait_for

GATE = "/dev/shm/finish"
SHELL = f"""
n=0
while n=$((n + 1)); [ ! -e {GATE} ]; do echo "step=$n score=$n"; sleep 0.1; done
echo "step=$n score=$n total=$n"
"""
SDK = f"""
for n, _ in enumerate(trial.steps(), 1):
    if os.path.exists("{GATE}"):
        return trial.report({{"score": n, "total": n}})
    trial.report({{"score": n}})
    time.sleep(0.1)
"""


def steps(team):
    groups = team.list("trialgroups")
    return {each["metadata"]["name"]: each.get("status", {}).get("step") or 0 for each in groups}


def pod_ids(team):
    return {pod["metadata"]["uid"] for pod in team.list("pods")}


@contextlib.contextmanager
def in_mid_job(team):
    """Four trials report while the body runs, and two more can start only after it."""
    size = {"maxTrials": 3, "parallelism": 2}
    team.apply(job("log", template(SHELL), **size), job("sdk", sdk_template(SDK), **size))
    wait_for(lambda: sum(map(bool, steps(team).values())) == 4, what="four trials to report")
    pods, running = pod_ids(team), steps(team)

    yield

    after = steps(team)
    wait_for(lambda: all(steps(team)[name] > after[name] for name in running), what="reports to go on")
    assert pod_ids(team) == pods

    def finished():
        for pod in team.list("pods"):
            with contextlib.suppress(ClusterError):  # It has not started yet, or has ended.
                team.kubectl("exec", pod["metadata"]["name"], "--", "touch", GATE)
        return all(each["status"]["phase"] == "Succeeded" for each in team.list("tuningjobs"))

    wait_for(finished, 120, what="both jobs to finish")
    trials = [*team.trials("log").values(), *team.trials("sdk").values()]
    assert [(trial["phase"], trial["attempt"]) for trial in trials] == [("Succeeded", 1)] * 6
    for trial in trials:
        assert trial["reports"] == trial["step"] == trial["value"] == trial["metrics"]["total"]


def test_deleting_the_leaders_pod_loses_nothing(release, team):
    with in_mid_job(team):
        leader = release.leader()
        release.check_health()
        release.home.kubectl("delete", "pod", leader)
        assert release.leader() != leader
        release.home.kubectl("rollout", "status", "deployment/trialyard")


def test_helm_upgrade_loses_nothing_and_upgrades_the_crds(release, team, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "trialyard")
    [path] = chart.glob("files/crds/*tuningjobs*")
    crd = yaml.safe_load(path.read_text())
    crd["spec"]["names"]["shortNames"] = ["upgraded"]
    path.write_text(yaml.safe_dump(crd))

    with in_mid_job(team):
        before = release.pods()
        release.upgrade(chart, podAnnotations={"example.com/release": "next"})
        assert not release.pods().keys() & before.keys()
        release.leader()
    assert team.get("crd/tuningjobs.trialyard.dev")["spec"]["names"]["shortNames"] == ["upgraded"]


def test_new_pools_arrive_with_no_restart_and_a_bad_configuration_changes_nothing(release, team):
    before = release.pods().keys()
    team.apply(group("early", template("true", pool="new")))
    wait_for(lambda: "default" in team.status("trialgroup/early").get("message", ""), what="the known pools")
    release.upgrade(pools=[{"name": "new"}])
    team.wait("trialgroup/early", phase="Succeeded")

    release.upgrade(pools=[{"name": "twice"}, {"name": "twice"}])
    wait_for(lambda: "twice" in release.log(), 180, what="the complaint")
    team.apply(group("late", template("true", pool="new")))
    team.wait("trialgroup/late", phase="Succeeded")
    assert release.pods().keys() == before
    release.upgrade(pools=[{"name": "default"}])
