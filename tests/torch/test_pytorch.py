"""The PyTorch examples, with gloo, on the sandbox."""

import re

from tests.harness import wait_for
from tests.torch.support import TORCH_BIN, example, status_of, succeeded


def test_one_model_trains_on_two_pods(cluster):
    cluster.add_nodes(2, cpu=1)
    cluster.start_operator()
    group = example("ddp.yaml")
    group["spec"]["podTemplate"]["metadata"] = {"annotations": {"trialyard.dev/keep-after-exit": "true"}}
    status = succeeded(cluster, cluster.apply(group))
    assert (status["step"], status["metrics"]["processes"], len(set(status["nodes"]))) == (10, 2, 2)
    assert status["metrics"]["accuracy"] > 0.9
    logs = "".join(cluster.log(pod["metadata"]["name"]) for pod in cluster.list("Pod"))
    sums = dict(re.findall(r"rank (\d) of 2 ends at step 10 with weights that sum to (\S+)", logs))
    assert sums["0"] == sums["1"]


def test_asha_stops_a_weak_trial_of_two_pods(cluster):
    cluster.add_nodes(2, cpu=1)
    cluster.start_operator()
    job = example("asha.yaml")
    job["spec"] |= {"maxTrials": 2, "search": {"startWith": [{"lr": 0.05}, {"lr": 0.0001}]}}
    assert succeeded(cluster, cluster.apply(job))["best"]["value"] > 0.9
    trials = [trial["status"] for trial in cluster.list("TrialGroup")]
    outcomes = [(each["phase"], each["step"], each["metrics"]["processes"]) for each in trials]
    assert outcomes == [("Succeeded", 27, 2), ("Stopped", 3, 2)]


def test_an_elastic_run_grows_shrinks_and_finishes(cluster):
    cluster.add_nodes(2, cpu=1)
    volume = cluster.add_claim()
    cluster.start_operator()
    group = example("elastic.yaml")
    # The example, with its end put off until the test has seen all three sizes.
    group["spec"]["params"]["epochs"] = 10**9
    group["spec"]["command"] = ["torchrun", "-m", "tests.torch.until_told"]
    cluster.apply(group)

    def trains_on(processes):
        status = status_of(cluster, group)
        assert status.get("phase") != "Failed", status
        return status.get("metrics", {}).get("processes") == processes

    wait_for(lambda: trains_on(2), 120)
    [third] = cluster.add_nodes(1, cpu=1)
    wait_for(lambda: trains_on(3), 120)
    cluster.patch("Node", third, {"spec": {"unschedulable": True}})
    [leaver] = [pod for pod in cluster.list("Pod") if pod["spec"]["nodeName"] == third]
    cluster.evict(leaver["metadata"]["name"])
    wait_for(lambda: trains_on(2), 120)
    (volume / "conf").mkdir(exist_ok=True)
    (volume / "conf/finish").touch()

    status = succeeded(cluster, group)
    assert (status["attempt"], status.get("failures", 0)) == (1, 0)
    [log] = volume.glob("*/trials/*/output.log")
    starts = [
        tuple(map(int, found)) for found in re.findall(r"0 of (\d) starts after step (\d+)", log.read_text())
    ]
    assert [size for size, _ in starts] == [2, 3, 2]
    assert 0 == starts[0][1] < starts[1][1] < starts[2][1] < status["step"]


def test_lightning_may_start_the_second_process_itself(cluster):
    cluster.add_nodes(1, cpu=2)
    volume = cluster.add_claim()
    cluster.start_operator()
    job = example("lightning-pbt.yaml")
    job["spec"] |= {"scheduler": {}, "search": {"startWith": [{"lr": 0.05}]}, "maxTrials": 1, "maxSteps": 2}
    program = [str(TORCH_BIN / "python"), "-m", "examples.pytorch.lightning_pbt"]
    job["spec"]["trialTemplate"]["command"] = program
    best = succeeded(cluster, cluster.apply(job))["best"]
    assert best["checkpoint"]["step"] == 2 and best["value"] > 0.5
    assert "Starting with 2 processes" in next(volume.glob("*/trials/*/output.log")).read_text()
    assert len(list(volume.glob("*/checkpoints/*/*/lightning.ckpt"))) == 1
