import copy
import json

import pytest
import re2
import yaml

from tests.cli.commands import one_line_failure, trialyard
from tests.controllers.jobs import Job
from tests.model.simulation import Simulation
from trialyard.api.documents import read_documents

EXPERIMENT = yaml.safe_load("""
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: ported}
spec:
  objective: {type: maximize, objectiveMetricName: fit}
  algorithm: {algorithmName: grid}
  maxFailedTrialCount: 2
  metricsCollectorSpec: {source: {filter: {metricsFormat: ['(\\w+) is ((-?\\d+)(\\.\\d+)?)']}}}
  parameters:
    - {name: width, parameterType: int, feasibleSpace: {min: "1", max: "3", step: "2"}}
    - {name: tag, parameterType: categorical, feasibleSpace: {list: ["1e-4", "y"]}}
  trialTemplate:
    primaryContainerName: main
    trialParameters: [{name: w, reference: width}, {name: me, reference: "${trialSpec.Name}"}]
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 2
        template:
          spec:
            restartPolicy: Never
            tolerations: [{operator: Exists}]
            containers:
              - name: main
                image: test
                command: [echo, "fit is ${trialParameters.w}", "&&", echo, unfit is 9]
                env: [{name: ME, value: "${trialParameters.me}"}]
                resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
""")
SWEEP = """
program: train.py
method: grid
metric: {name: loss, goal: minimize}
parameters:
  n: {values: [1, 2]}
  rate: {value: 1e-3}
"""


@pytest.fixture
def convert(tmp_path):
    def run(source, *options, code=0):
        path = tmp_path / "My Sweep.yaml"
        path.write_bytes((source if isinstance(source, str) else json.dumps(source)).encode())
        image = ["--image", "test"] if isinstance(source, str) else []
        result = trialyard("convert", path, *image, *options, code=code)
        if code:
            assert result.stdout == ""
            return result.stderr
        [document] = read_documents(result.stdout.encode())
        return document.body

    return run


def experiment(**spec):
    return copy.deepcopy(EXPERIMENT | {"spec": EXPERIMENT["spec"] | spec})


def sweep(parameter, **fields):
    return yaml.safe_dump(
        yaml.safe_load(SWEEP) | {"method": "random", "parameters": {"x": parameter}} | fields
    )


def test_a_converted_experiment_and_sweep_run_to_their_end(convert, cluster, tmp_path):
    cluster.start_operator(forked=True)
    cluster.add_nodes(1, cpu=4)
    program = tmp_path / "train.py"
    program.write_text(
        "import sys; n, rate = sys.argv[1:]; assert rate == '--rate=0.001'; print('loss=' + n[4:])"
    )
    cluster.apply(convert(EXPERIMENT))
    cluster.apply(convert(SWEEP.replace("train.py", str(program))))

    ported = Job(cluster, name="ported").ended()
    assert (ported["trials"]["succeeded"], ported["best"]["value"]) == (4, 3)
    assert Job(cluster, name="my-sweep").ended()["best"]["params"] == {"n": 1, "rate": 0.001}


def test_an_experiment_keeps_its_space_objective_budget_and_command(convert):
    spec = convert(EXPERIMENT)["spec"]

    assert re2.search(spec["objective"].pop("pattern"), "unfit is 9, fit is 1.5")["value"] == "1.5"
    assert spec == {
        "objective": {"metric": "fit", "mode": "max", "summary": "best"},
        "parameters": [
            {"name": "width", "type": "int", "min": 1, "max": 3, "step": 2},
            {"name": "tag", "type": "choice", "values": ["1e-4", "y"]},
        ],
        "search": {"algorithm": "grid"},
        "parallelism": 3,
        "maxFailedTrials": 1,
        "trialTemplate": {
            "image": "test",
            "command": ["sh", "-c", "echo fit is ${params.width} && echo unfit is 9"],
            "env": [{"name": "ME", "value": "$(TRIALYARD_TRIAL)"}],
            "bundles": [{"cpu": "100m", "memory": "128Mi"}],
            "podTemplate": {"spec": {"tolerations": [{"operator": "Exists"}]}},
            "retries": 2,
        },
    }


@pytest.mark.parametrize(
    ("listed", "values"),
    [
        (["16", "32"], [16, 32]),
        (["0.5", "1.0"], [0.5, 1]),
        (["0.5", "1"], None),
        (["1.0"], None),
        (["0.10"], None),
    ],
)
def test_a_list_becomes_numbers_only_if_the_program_gets_the_same_text(convert, listed, values):
    parameter = {"name": "width", "parameterType": "discrete", "feasibleSpace": {"list": listed}}

    assert convert(experiment(parameters=[parameter]))["spec"]["parameters"][0]["values"] == (
        values or listed
    )


def test_a_pytorch_job_has_its_master_first(convert):
    body = experiment()
    pods = {
        "spec": {
            "containers": [{"name": "main", "image": "i", "resources": {"limits": {"nvidia.com/gpu": "2"}}}]
        }
    }
    roles = {"Worker": {"replicas": 3, "template": pods}, "Master": {"template": pods}}
    body["spec"]["trialTemplate"]["trialSpec"] = {
        "kind": "PyTorchJob",
        "spec": {"pytorchReplicaSpecs": roles},
    }

    assert convert(body)["spec"]["trialTemplate"] == {
        "image": "i",
        "bundles": [
            {"cpu": 1, "gpu": 2, "name": "master", "count": 1},
            {"cpu": 1, "gpu": 2, "name": "worker", "count": 3},
        ],
    }


def with_trial(**fields):
    body = experiment()
    body["spec"]["trialTemplate"]["trialSpec"] |= fields
    return body


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (experiment(algorithm={"algorithmName": "darts"}), "algorithmName: darts has no counterpart"),
        (
            experiment(metricsCollectorSpec={"collector": {"kind": "Custom"}}),
            "kind: Custom has no counterpart",
        ),
        (experiment(objective={"type": "up"}), "spec.objective.type: Input should be 'minimize'"),
        (with_trial(kind="TFJob"), "trialSpec.kind: TFJob has no counterpart"),
        (with_trial(spec={"template": []}), "trialSpec: is not shaped like a Job"),
        (experiment(parameters=[]), "cannot run: spec.parameters"),
        (sweep({"distribution": "beta"}), "parameters.x.distribution: beta has no counterpart"),
        (sweep({"distribution": "log_uniform", "min": 1, "max": 1000}), "these are exponents"),
        (
            experiment(parameters=[{"name": False}]),
            "name: must be a string, not false; put it in quotes: YAML",
        ),
        (sweep(0.1), "parameters.x: must be a mapping"),
        ("a: b", "neither a Katib Experiment nor one W&B sweep"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_name(convert, source, named):
    assert named in convert(source, "--lossy", code=1)


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (experiment(algorithm={"algorithmName": "hyperband"}, maxTrialCount=3), "hyperband becomes random"),
        (experiment(newField=1), "Changed: spec.newField: has no counterpart"),
        (sweep({"values": [1, 2], "probabilities": [0.9, 0.1]}), "Changed: parameters.x.probabilities"),
        (sweep({"parameters": {"y": {"min": 1, "max": 2}}}), "nested parameters get flat names"),
    ],
)
def test_a_change_of_meaning_needs_lossy(convert, source, named):
    assert named in convert(source, code=1)
    assert convert(source, "--lossy")["kind"] == "TuningJob"


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ({"min": 0.0, "max": 1.0}, {"type": "float", "min": 0, "max": 1}),
        ({"min": 0, "max": 1}, {"type": "int", "min": 0, "max": 1}),
        (
            {"distribution": "log_uniform", "min": 0, "max": 0},
            {"type": "float", "min": 1, "max": 1, "log": True},
        ),
        (
            {"distribution": "q_log_uniform_values", "min": 30, "max": 256, "q": 8},
            {"type": "int", "min": 32, "max": 256, "step": 8, "log": True},
        ),
        (
            {"distribution": "normal", "mu": 1, "sigma": 0.5},
            {"type": "float", "min": -1, "max": 3, "normal": {"mean": 1, "stddev": 0.5}},
        ),
        ({"values": [True, None, [1, 2], 3]}, {"type": "choice", "values": ["True", "None", "[1, 2]", 3]}),
    ],
)
def test_a_sweeps_parameter(convert, parameter, expected):
    assert convert(sweep(parameter))["spec"]["parameters"] == [{"name": "x", **expected}]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["${env}", "run", "${args_no_boolean_flags}"], {"command": ["run"], "passParams": "flags"}),
        (["run", "${args_no_hyphens}"], {"command": ["run"], "passParams": "hydra"}),
        (["run", "${args}", "${envvar:HOME}"], {"command": ["run", "--x=${params.x}", "$(HOME)"]}),
        (["${program}", "${args_json_file}"], {"command": ["train.py", "$(TRIALYARD_PARAMS_FILE)"]}),
    ],
)
def test_a_sweeps_command(convert, command, expected):
    template = convert(sweep({"values": [True, False]}, command=command))["spec"]["trialTemplate"]

    assert template == {"image": "test", **expected, "bundles": [{"cpu": 1}]}


def test_hyperband_becomes_asha(convert):
    rule = {"type": "hyperband", "max_iter": 27, "s": 2}
    spec = convert(sweep({"min": 0, "max": 9}, method="bayes", early_terminate=rule, run_cap=7))["spec"]

    assert (spec["scheduler"], spec["maxSteps"]) == ({"asha": {"graceSteps": 3, "reductionFactor": 3}}, 27)
    assert (spec["search"], spec["maxTrials"]) == ({"algorithm": "tpe"}, 7)


def test_a_sweep_with_no_max_iter_raises_no_warning_on_a_healthy_run(convert):
    rule = {"type": "hyperband", "min_iter": 3}
    spec = convert(sweep({"min": 0, "max": 9}, method="bayes", early_terminate=rule, run_cap=7))["spec"]

    status = Simulation(sdk=False, maxSteps=spec["maxSteps"], scheduler=spec["scheduler"]).finish()

    assert status["phase"] == "Succeeded"
    assert "BestUnfinished" not in [each["type"] for each in status["conditions"]]


def test_a_field_with_nothing_after_it_is_as_good_as_left_out(convert):
    body = experiment(earlyStopping=None, algorithm={"algorithmName": "grid", "algorithmSettings": None})
    body["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"][0]["args"] = None

    assert convert(body) == convert(EXPERIMENT)
    assert convert(SWEEP + "command:\nname: Café 2\n") == convert(SWEEP + "name: cafe-2\n")
    assert convert(sweep({"value": None}, command=["${args_json}"]))["spec"]["parameters"][0]["values"] == [
        None
    ]


def test_a_sweep_saved_on_windows_means_the_same(convert, tmp_path):
    assert convert("\ufeff" + SWEEP.replace("\n", "\r\n\r\n")) == convert(SWEEP)
    assert "--image" in one_line_failure("convert", tmp_path / "My Sweep.yaml")
