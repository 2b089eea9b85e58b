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
    """How far each trial that has reported has come."""
    trials = team.trials("log") | team.trials("sdk")
    return {name: trial["step"] for name, trial in trials.items() if "step" in trial}


def pod_ids(team):
    return {pod["metadata"]["uid"] for pod in team.list("pods")}


@contextlib.contextmanager
def in_mid_job(team):
    """Four trials report while the body runs, and two more can start only after it."""
    size = {"maxTrials": 3, "parallelism": 2}
    team.apply(job("log", template(SHELL), **size), job("sdk", sdk_template(SDK), **size))
    wait_for(lambda: len(steps(team)) == 4, what="four trials to report")
    pods = pod_ids(team)

    yield

    after = steps(team)
    wait_for(lambda: all(now > after[name] for name, now in steps(team).items()), what="reports to go on")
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
    release.upgrade(pools=[{"name": "new"}])
    wait_for(lambda: release.log().count("was reloaded") == 2, 180, what="both replicas to reload")
    release.upgrade(pools=[{"name": "twice"}, {"name": "twice"}])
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
