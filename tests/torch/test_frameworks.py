"""The callbacks in real Transformers and Lightning, on the sandbox."""

import json

import pytest

from tests.torch.support import TORCH_BIN, succeeded

SHAPES = {"constant": lambda step: 1, "linear": lambda step: 1 - step / 16}
ONE = [str(TORCH_BIN / "python")]
TWO = ["torchrun", "--standalone", "--nproc-per-node=2"]


def pbt(command):
    """The score is the rate, so the second member takes the first's checkpoint after 2 epochs."""
    spec = {
        "objective": {"metric": "eval_score", "mode": "max"},
        "parameters": [
            {"name": "lr", "type": "float", "min": 0.0001, "max": 0.1},
            {"name": "decay", "type": "float", "min": 0, "max": 1},
        ],
        "search": {"startWith": [{"lr": 0.01, "decay": 0.1}, {"lr": 0.001, "decay": 0.5}]},
        "scheduler": {"pbt": {"interval": 2, "resampleProbability": 0, "synchronous": True}},
        "maxTrials": 2,
        "maxSteps": 4,
        "trialTemplate": {
            "image": "torch",
            "command": command,
            "bundles": [{"cpu": 1}],
            "storage": {"claimName": "shared"},
        },
    }
    return {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": "pbt"}, "spec": spec}


# A start costs seconds of imports. So one process takes both members in turn, and where there are two, each
# of the optimizer's groups has one of the schedules.
@pytest.mark.parametrize("framework", ["huggingface", "lightning"])
@pytest.mark.parametrize(
    ("launcher", "shapes"),
    [(ONE, "constant,constant"), (ONE, "linear,linear"), (TWO, "constant,linear")],
    ids=["constant", "decaying", "two-processes"],
)
def test_the_new_rates_hold_from_the_first_step_after_an_exploit(cluster, framework, launcher, shapes):
    processes = 1 if launcher is ONE else 2
    cluster.add_nodes(processes, cpu=1)
    volume = cluster.add_claim()
    cluster.start_operator(forked=True)
    job = cluster.apply(pbt([*launcher, "-m", f"tests.torch.programs.on_{framework}", shapes]))
    assert succeeded(cluster, job)["best"]["checkpoint"]["step"] == 4

    strong, weak = cluster.list("TrialGroup")
    status = weak["status"]
    [exploit] = status["lineage"]
    new = exploit["params"]
    assert (exploit["donor"], exploit["step"]) == (strong["metadata"]["name"], 2)
    assert new["lr"] not in (0.01, 0.001) and new["decay"] not in (0.1, 0.5)
    assert [point["step"] for point in status["history"]] == [1, 2, 3, 4]
    assert status["failures"] == 0
    if processes == 2:
        assert status["attempt"] > 1, "SIGTERM saves at once, so that no step below is trained twice"

    noted = list(volume.glob(f"*/trials/{weak['metadata']['name']}/rates-*.jsonl"))
    assert len(noted) == processes
    for file in noted:
        steps = [json.loads(line) for line in file.read_text().splitlines()]
        assert [each["step"] for each in steps] == list(range(16))
        for each in steps[8:]:
            assert each["lr"] == [new["lr"] * SHAPES[shape](each["step"]) for shape in shapes.split(",")]
            assert each["weight_decay"] == [new["decay"], 0]
