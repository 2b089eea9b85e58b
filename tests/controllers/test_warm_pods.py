import json
import urllib.error
import urllib.request

from tests.controllers.jobs import SHARED, Job, choices, sdk, shell, trained
from tests.harness import wait_for


def test_64_trials_on_8_cpus_use_8_pods(cluster, operator):
    cluster.add_nodes(2, cpu=4)
    job = Job(cluster, sdk(cluster, seconds=1), maxSteps=1, maxTrials=64)

    assert job.ended()["trials"]["succeeded"] == 64

    steps = trained(cluster)
    assert len({step["pid"] for step in steps}) == 8
    assert sorted((step["trial"], step["x"]) for step in steps) == sorted(
        (t["name"], t["value"]) for t in job.trials()
    )
    wait_for(lambda: not job.pods())


def test_an_error_retires_its_pod_and_rules_stop_the_sdk(cluster, operator):
    cluster.add_nodes(1, cpu=1)
    scheduler = {"median": {"graceSteps": 2, "minTrials": 2}}
    job = Job(cluster, sdk(cluster, fail_with=7), scheduler=scheduler, maxSteps=5, **choices(5, 7, 6, 1, 9))

    job.ended()

    assert [trial["phase"] for trial in job.trials()] == [
        "Succeeded",
        "Failed",
        "Succeeded",
        "Stopped",
        "Succeeded",
    ]
    last_steps = {step["x"]: (step["step"], step["pid"]) for step in trained(cluster)}
    assert last_steps[1][0] == 2
    assert last_steps[5][1] != last_steps[6][1] == last_steps[1][1] == last_steps[9][1]


def test_warm_pods_time_out_but_for_the_reserve_and_yield_to_a_waiting_trial(cluster, operator):
    cluster.add_nodes(1, cpu=3)
    warm = {"idleTimeout": "1s", "reserve": 1}
    job = Job(cluster, sdk(cluster, seconds=0.2, lasts={"1": 1, "2": 1}), warmPods=warm, **choices(1, 2, 3))
    job.until_counts(succeeded=2)
    wait_for(lambda: len(job.pods()) == 2)
    assert operator.metric("trialyard_pool_resources", resource="cpu", state="warm") == 1

    Job(cluster, shell(cluster, "echo score=1", cpu=2), "other", maxTrials=1).ended()

    assert len(job.pods()) == 1


def test_lowering_max_trials_takes_back_what_was_stored_ahead(cluster, operator):
    cluster.add_nodes(1, cpu=2)
    job = Job(cluster, sdk(cluster, seconds=0.2), maxSteps=1000, maxTrials=10)
    wait_for(lambda: len(job.groups()) == 4)

    job.patch(maxTrials=2)

    wait_for(lambda: len(job.groups()) == 2)
    job.until_counts(running=2, pending=0, stopped=0)


def test_a_token_speaks_for_its_own_trial_and_attempt_alone(cluster, operator):
    cluster.add_nodes(1, simulated=True)
    cluster.add_claim()
    job = Job(cluster, sdk(cluster, 1, {"storage": SHARED}), maxTrials=2)
    job.until_counts(running=2)
    mine, other = job.trials()

    def token(audience="trialyard.dev", pod=mine["pods"][0]["name"]):
        spec = {"audiences": [audience]}
        spec |= {"boundObjectRef": {"kind": "Pod", "apiVersion": "v1", "name": pod}} if pod else {}
        path = cluster.api.path("ServiceAccount", cluster.namespace, "default", "token")
        return cluster.api.request("POST", path, {"spec": spec})["status"]["token"]

    def post(body, bearer=token(), call="report"):  # noqa: B008
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(
            f"{operator.report_url}/v1/{call}", data, {"Authorization": f"Bearer {bearer}"}
        )
        try:
            with urllib.request.urlopen(request) as answer:
                return answer.status
        except urllib.error.HTTPError as error:
            return error.code

    def batch(score=99, **changes):
        reports = [{"seq": 1, "step": 1, "metrics": {"score": score}}]
        return {
            "trial": mine["name"],
            "attempt": 1,
            "turn": 1,
            "waiting": True,
            "reports": reports,
            **changes,
        }

    assert post({}, call="next") == post({}, token(pod=other["pods"][0]["name"]), "next") == 200
    assert (
        post(batch(), "made-up")
        == post(batch(), token("someone-else"))
        == post(batch(), token(pod=None))
        == 401
    )
    assert post(batch(trial=other["name"])) == 403
    assert post(batch(attempt=0)) == post(batch(turn=7)) == 409
    assert post(b"{") == post(batch("high")) == post(batch(reports=[{"seq": 1}])) == 400
    assert post(batch(reports=[{**batch()["reports"][0], "checkpoint": "../../other"}])) == 400
    assert post(b" " * (1024 * 1024 + 1)) == 413
    assert post(batch(1)) == post(batch(2)) == 200

    assert [(trial["reports"], trial.get("value")) for trial in job.trials()] == [(1, 1), (0, None)]
    assert token()[:40] not in operator.log()
