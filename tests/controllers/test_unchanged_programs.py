import json

from tests.controllers.jobs import Job
from tests.harness import wait_for

PROGRAM = """
import argparse, json, os, sys
parser = argparse.ArgumentParser()
parser.add_argument("--config")
parser.add_argument("--hidden", type=int, nargs="+")
parser.add_argument("--nesterov", action="store_true")
args = parser.parse_args()
given = {"hidden": args.hidden, "nesterov": args.nesterov}
assert json.load(open(os.environ["TRIALYARD_PARAMS_FILE"])) == given == json.load(open(args.config))
print(f"score={sum(args.hidden or [1]) + args.nesterov}")
sys.exit(9 if args.hidden == [256] else 0)
"""
SKIPS = """
import json, os, trialyard_sdk
def train(trial):
    x = trial.params["x"]
    assert json.load(open(os.environ["TRIALYARD_PARAMS_FILE"])) == {"x": x}
    trial.report({"score": x[0], "pid": os.getpid()})
    if x == [9]:
        try:
            trial.skip("too wide")
        except Exception:
            pass
trialyard_sdk.run(train)
"""


def test_values_reach_a_program_and_what_it_skips_is_neither_a_failure_nor_the_best(cluster, operator):
    cluster.add_nodes(1, cpu=4)
    spec = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [
            {"name": "hidden", "type": "choice", "values": [[64, 64], [256], None]},
            {"name": "nesterov", "type": "choice", "values": [False, True]},
        ],
        "search": {
            "algorithm": "grid",
            "startWith": [{"hidden": None, "nesterov": False}],
            "exclude": [{"hidden": None, "nesterov": True}],
        },
        "maxFailedTrials": 0,
        "trialTemplate": {
            "image": "test",
            "command": ["python", "-S", "-c", PROGRAM, "--config", "/etc/train/config.json"],
            "passParams": "flags",
            "files": {
                "/etc/train/config.json": '{"hidden": ${params.hidden}, "nesterov": ${params.nesterov}}'
            },
            "skipExitCode": 9,
            "bundles": [{"cpu": "100m"}],
        },
    }
    manifest = {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": "plain"}}
    cluster.kubectl("apply", "-f", "-", input=json.dumps(manifest | {"spec": spec}))
    (program := cluster.dir / "skips.py").write_text(SKIPS)
    template = {"image": "test", "command": ["python", str(program)], "bundles": [{"cpu": "100m"}]}
    parameters = [{"name": "x", "type": "choice", "values": [[1], [9], [2]]}]
    warm = Job(cluster, template, parameters=parameters, search={"algorithm": "grid"}, parallelism=1)
    plain = Job(cluster, name="plain")

    assert plain.ended()["best"]["params"] == {"hidden": [64, 64], "nesterov": True}
    assert [(each["params"]["hidden"], each["reason"], each.get("value")) for each in plain.trials()] == [
        (None, "Completed", 1),
        ([64, 64], "Completed", 128),
        ([64, 64], "Completed", 129),
        ([256], "Skipped", None),
        ([256], "Skipped", None),
    ]
    cluster.kubectl("apply", "-f", "-", input=json.dumps(manifest | {"spec": spec | {"parallelism": 2}}))
    assert warm.ended()["best"]["params"] == {"x": [2]}
    skipped = warm.trials()[1]
    assert (skipped["phase"], skipped["reason"], skipped["message"]) == ("Stopped", "Skipped", "too wide")
    assert len({each["metrics"]["pid"] for each in warm.trials()}) == 1


HYDRA = """
import json, os, time, hydra

@hydra.main(version_base=None, config_path=os.path.dirname(os.environ["CONFIG"]), config_name="config")
def main(config):
    with open(os.environ["TRIALYARD_OUTPUT_DIR"] + "/metrics.jsonl", "w") as out:
        for epoch in range(4):
            while epoch == 1 and not os.path.exists(config.go if config.hidden else "/never"):
                time.sleep(0.05)
            row = {"epoch": epoch + 1, "val": {"fit": sum(config.hidden or ()) + epoch}}
            print("\\n" * bool(epoch) + json.dumps(row), end="", file=out, flush=True)

main()
"""


def test_a_hydra_program_that_writes_a_file_is_tuned_across_a_restart(cluster, operator):
    cluster.add_nodes(1, cpu=2)
    (program := cluster.dir / "train.py").write_text(HYDRA)
    template = {
        "image": "test",
        "command": ["python", str(program), "hydra.run.dir=$(TRIALYARD_OUTPUT_DIR)"],
        "env": [{"name": "CONFIG", "value": "/etc/train/config.yaml"}],
        "files": {"/etc/train/config.yaml": f"hidden: [1]\ngo: {cluster.dir}/go\n"},
        "passParams": "hydra",
        "bundles": [{"cpu": 1}],
    }
    job = Job(
        cluster,
        template,
        objective={"metric": "val.fit", "mode": "max", "source": {"file": "metrics.jsonl"}},
        parameters=[{"name": "hidden", "type": "choice", "values": [[64, 64], None]}],
        search={"algorithm": "grid"},
        scheduler={"asha": {}},
        maxSteps=4,
    )
    wait_for(lambda: job.trials() and job.trials()[0].get("step") == 1)
    assert job.until(lambda status: status.get("waiting"))["fitsAtOnce"] == 1

    operator.kill()
    (cluster.dir / "go").touch()
    wait_for(job.succeeded_pod)
    operator.start()

    assert job.ended()["best"]["value"] == 131
    first, second = job.trials()
    assert [(each["step"], each["value"]) for each in first["history"]] == [
        (n + 1, 128 + n) for n in range(4)
    ]
    assert (first["reports"], second["reason"]) == (4, "EarlyStopped")
