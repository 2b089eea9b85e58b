import json

from tests.controllers.jobs import Job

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
