"""The examples, and what only a real kubelet can show, under the restricted profile."""

import time

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import run
from tests.e2e.namespace import IMAGES, example, group, job, sdk_template, template
from tests.harness import wait_for


def test_asha_stops_trials_of_an_image_with_no_python(team):
    team.apply(*example("shell/asha.yaml"), group("no-python", template("! command -v python python3")))
    status = team.wait("tuningjob/shell-asha", phase="Succeeded")
    team.wait("trialgroup/no-python", phase="Succeeded")

    counts, best = status["trials"], status["best"]
    assert counts["stopped"] > 0
    assert counts["stopped"] + counts["succeeded"] == 9
    rates = [trial["params"]["rate"] for trial in team.trials("shell-asha").values()]
    assert (best["params"]["rate"], best["step"]) == (max(rates), 9)
    assert abs(best["value"] / (1 - 2 * max(rates)) ** 18 - 1) < 0.01


def test_pbt_with_the_sdk_hands_checkpoints_between_nodes_and_keeps_the_best(team):
    team.apply(*example("digits/pbt.yaml"))
    best = team.wait("tuningjob/digits-pbt", phase="Succeeded", timeout=240)["best"]

    trials = team.trials("digits-pbt").values()
    assert [(trial["phase"], trial["step"], trial["sdk"]) for trial in trials] == [
        ("Succeeded", 24, True)
    ] * 4
    assert any(trial.get("lineage") for trial in trials)
    assert len({node for trial in trials for node in trial["nodes"]}) > 1
    assert best["value"] > 0.9

    wait_for(lambda: team.status("tuningjob/digits-pbt").get("swept"), what="the clean-up pod")
    listing = "echo /mnt/trialyard/*/checkpoints/*/*/*"
    team.apply(group("look", template(listing, storage={"claimName": "shared"})))
    left = team.wait("trialgroup/look", phase="Succeeded")["logTail"].split()
    assert left == [f"{best['checkpoint']['path']}/weights.npz"]


def test_pbt_without_the_sdk_restores_what_the_last_pod_saved(team):
    claim, pbt = example("shell/pbt.yaml")
    pbt["spec"] |= {"maxTrials": 2, "maxSteps": 8}
    team.apply(claim, pbt)
    team.wait("tuningjob/shell-pbt", phase="Succeeded")

    # One that was never replaced has descended for all eight steps at one rate, across two pods.
    [leader] = [trial for trial in team.trials("shell-pbt").values() if not trial.get("lineage")]
    assert leader["attempt"] == 2
    assert abs(leader["value"] / (1 - 2 * leader["params"]["rate"]) ** 16 - 1) < 0.01


def test_the_command_line_reads_a_finished_trials_whole_log_from_the_volume(team):
    claim, _ = example("shell/pbt.yaml")
    talker = sdk_template('print(*range(2000), sep="\\n")\ntrial.report({"score": 1})')
    team.apply(claim, job("talk", talker | {"storage": {"claimName": "shared"}}, maxTrials=1))
    trial = team.wait("tuningjob/talk", phase="Succeeded")["best"]["trial"]
    wait_for(lambda: not team.list("pods", f"trialyard.dev/trial={trial}"), what="its pod to go")
    log = run(
        "trialyard", "logs", trial, f"--namespace={team.name}", f"--reader-image={IMAGES[images.SHELL]}"
    )
    assert [int(line) for line in log.splitlines() if line.isdigit()] == list(range(2000))


def test_a_trial_reports_over_tls_and_cannot_read_the_metrics(team):
    asking = """
import ssl, urllib.error, urllib.request
url, context = os.environ["TRIALYARD_URL"], ssl.create_default_context(cafile=os.environ["TRIALYARD_CA_FILE"])
def status(url, token_file, data=None):
    headers = {"Authorization": "Bearer " + open(token_file).read()} if token_file else {}
    try:
        return urllib.request.urlopen(urllib.request.Request(url, data, headers), context=context).status
    except urllib.error.HTTPError as error:
        return error.code
own, account = os.environ["TRIALYARD_TOKEN_FILE"], "/var/run/secrets/kubernetes.io/serviceaccount/token"
metrics = url.replace(":8080", ":9090/metrics")
trial.report({
    "score": url.count("https://"),
    "plain_report": status(url.replace("https", "http") + "/v1/report", own, b"{}"),
    "plain": status(metrics.replace("https", "http"), None),
    "anonymous": status(metrics, None),
    "own": status(metrics, own),
    "account": status(metrics, account),
})
"""
    spec = sdk_template(asking)
    spec["podTemplate"]["spec"]["automountServiceAccountToken"] = True
    team.apply(job("ask", spec, maxTrials=1))
    assert team.wait("tuningjob/ask", phase="Succeeded")["best"]["value"] == 1
    [trial] = team.trials("ask").values()
    refusals = {"plain_report": 403, "plain": 403, "anonymous": 401, "own": 401, "account": 403}
    assert refusals.items() <= trial["metrics"].items()


def test_a_strict_spread_group_runs_on_different_nodes(team):
    [spread] = example("groups/strict-spread.yaml")
    spread["spec"]["podTemplate"]["metadata"] = {"annotations": {"trialyard.dev/keep-after-exit": "true"}}
    team.apply(spread)
    planned = team.wait("trialgroup/strict-spread", phase="Succeeded")["nodes"]
    first, second = sorted(pod["spec"]["nodeName"] for pod in team.list("pods"))
    assert first != second
    assert sorted(planned) == [first, second]


def test_ranks_reach_each_other_by_name(team):
    script = """
    if [ "$RANK" = 0 ]; then nc -l -p "$MASTER_PORT" </dev/null | grep "rank 1"
    else until echo "rank $RANK" | nc "$MASTER_ADDR" "$MASTER_PORT"; do sleep 0.2; done; fi
    """
    team.apply(
        group("peers", template(script, strategy="StrictSpread", bundles=[{"count": 2, "cpu": "50m"}]))
    )
    team.wait("trialgroup/peers", phase="Succeeded")


def test_a_stopped_script_with_no_signal_handler_frees_its_room(team):
    quota = {"hard": {"requests.cpu": "50m"}}
    team.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "one"}, "spec": quota})
    wait_for(lambda: team.status("resourcequota/one"), what="the quota to be counted")
    sleeper = template(["sleep", "3600"])
    sleeper["podTemplate"]["spec"]["terminationGracePeriodSeconds"] = 600
    team.apply(group("first", sleeper))
    team.wait("trialgroup/first", phase="Running")
    team.apply(group("next", sleeper))
    team.wait("trialgroup/next", reason="Quota")

    stopped = time.monotonic()
    team.patch("trialgroup/first", {"spec": {"stop": True}})
    team.wait("trialgroup/next", phase="Running", timeout=30)
    print(f"The next trial ran {time.monotonic() - stopped:.1f} s after the stop.")
    assert team.status("trialgroup/first")["phase"] == "Stopped"


def test_the_kubelets_complaints_reach_the_status(team):
    secret = [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "late", "key": "token"}}}]
    team.apply(
        group("greedy", template("tail /dev/zero", bundles=[{"cpu": "50m", "memory": "32Mi"}])),
        group("misspelled", template(["trian"])),
        group("early", template('[ "$TOKEN" = here ]', env=secret)),
    )
    assert team.wait("trialgroup/greedy", phase="Failed")["exitCode"] == 137
    assert "trian" in team.wait("trialgroup/misspelled", phase="Failed")["message"]

    wait_for(lambda: '"late"' in team.status("trialgroup/early").get("message", ""), what="the Secret's name")
    assert team.status("trialgroup/early")["reason"] == "Starting"
    team.kubectl("create", "secret", "generic", "late", "--from-literal=token=here")
    team.wait("trialgroup/early", phase="Succeeded")
