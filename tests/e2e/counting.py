"""Jobs to disturb. Each program counts its reports, so a lost or doubled one shows."""

import contextlib

from tests.e2e.cluster.tools import ClusterError
from tests.e2e.namespace import job, sdk_template, template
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


def finish(team):
    def finished():
        for pod in team.list("pods"):
            with contextlib.suppress(ClusterError):  # It has not started yet, or has ended.
                team.kubectl("exec", pod["metadata"]["name"], "--", "touch", GATE)
        return all(each["status"]["phase"] == "Succeeded" for each in team.list("tuningjobs"))

    wait_for(finished, 120, what="the jobs to finish")


@contextlib.contextmanager
def in_mid_job(team, with_sdk=None):
    """Four trials report while the body runs, and two more can start only after it."""
    size = {"maxTrials": 3, "parallelism": 2}
    team.apply(job("log", template(SHELL), **size), job("sdk", with_sdk or sdk_template(SDK), **size))
    wait_for(lambda: len(steps(team)) == 4, what="four trials to report")
    pods = pod_ids(team)

    yield

    after = steps(team)
    wait_for(lambda: all(now > after[name] for name, now in steps(team).items()), what="reports to go on")
    assert pod_ids(team) == pods

    finish(team)
    trials = [*team.trials("log").values(), *team.trials("sdk").values()]
    assert [(trial["phase"], trial["attempt"]) for trial in trials] == [("Succeeded", 1)] * 6
    for trial in trials:
        assert trial["reports"] == trial["step"] == trial["value"] == trial["metrics"]["total"]
