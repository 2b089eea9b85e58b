"""The real torchx command against the sandbox."""

import os
import re
import subprocess

import pytest

from tests.harness import wait_for
from tests.torch.support import ROOT, TORCH_BIN, succeeded

COMPONENTS = "examples/torchx/components.py"


@pytest.fixture
def torchx(cluster):
    cluster.add_nodes(2, cpu=4)
    cluster.start_operator(forked=True)

    def command(*args, code=0):
        env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}
        argv = [TORCH_BIN / "torchx", *args]
        result = subprocess.run(argv, env=env, cwd=ROOT, capture_output=True, text=True, timeout=200)
        assert result.returncode == code, result.stdout + result.stderr
        return re.sub(r"\x1b\[[\d;]*m", "", result.stdout + result.stderr)

    return command


def submit(torchx, *args):
    return torchx("run", "-s", "trialyard", *args).splitlines()[0]


def test_echo_runs_and_status_log_and_list_answer(torchx):
    message = "replica ${replica_id} keeps $(RANK) and $HOME"
    handle = submit(torchx, "--wait", "utils.echo", "--msg", message, "--num_replicas", "2")
    assert "State: SUCCEEDED" in torchx("status", handle)
    log = torchx("log", handle)
    assert all(f"echo/{n} replica {n} keeps $(RANK) and $HOME\n" in log for n in (0, 1))
    assert re.search(rf"{handle}\s+SUCCEEDED", torchx("list", "-s", "trialyard"))


def test_ddp_trains_on_two_pods_beside_a_metrics_service(torchx):
    log = torchx("run", "-s", "trialyard", "--log", f"{COMPONENTS}:ddp_with_metrics")
    first, second = re.findall(r"ddp/\d .*of 2 ends at step 10 with weights that sum to (-?[\d.]+)", log)
    assert first == second
    assert "metrics/0 load=" in log


def test_a_dry_run_creates_nothing_a_refusal_is_shown_and_cancel_stops(cluster, torchx):
    assert "kind: TrialGroup" in torchx("run", "-s", "trialyard", "--dryrun", "utils.echo")
    assert "spec.strategy" in torchx("run", "-s", "trialyard", "-cfg", "strategy=Heap", "utils.echo", code=1)
    assert cluster.list("TrialGroup") == []
    handle = submit(torchx, "utils.sh", "sleep", "600")
    torchx("cancel", handle)
    wait_for(lambda: cluster.list("TrialGroup")[0].get("status", {}).get("phase") == "Stopped")
    assert "State: CANCELLED" in torchx("status", handle)


def test_a_component_is_the_trial_of_a_tuning_job(cluster, torchx):
    search = "manifest=examples/torchx/search.yaml"
    handle = submit(torchx, "-cfg", search, "utils.echo", "--msg", "accuracy=${params.lr}")
    [job] = cluster.list("TuningJob")
    best = succeeded(cluster, job)["best"]
    assert best["value"] == max(trial["spec"]["params"]["lr"] for trial in cluster.list("TrialGroup"))
    assert f"best is {best['trial']}" in torchx("status", handle)
