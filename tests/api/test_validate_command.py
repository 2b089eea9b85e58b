"""`trialyard init`, `validate` and `schema`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.api.manifests import read
from trialyard.api.placeholders import substitute
from trialyard.cli.main import trialyard

PUBLISHED_SCHEMA = Path(__file__).parents[2] / "docs/trialyard.schema.json"
CLAIM = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: shared}\n"


def run(*arguments, input=None):
    return CliRunner().invoke(trialyard, arguments, input=input, catch_exceptions=False)


@pytest.fixture
def manifest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("init", "job.yaml")
    return Path("job.yaml")


def test_the_first_manifest_is_valid_and_its_program_reports(manifest, dry_run):
    body = read(manifest.read_text())
    template = dry_run(body)["spec"]["trialTemplate"]
    arguments = [substitute(text, {"lr": 0.1, "layers": 2}) for text in template["args"]]
    log = subprocess.run([sys.executable, *template["command"][1:], *arguments], capture_output=True).stdout

    result = run("validate", "job.yaml", "--log", "-", "-o", "json", input=log)

    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["problems"]) == (0, [])
    assert [report["step"] for report in answer["logs"][0]["reports"]] == list(range(1, 10))


def test_what_the_first_manifest_comments_out_is_valid_too(manifest):
    manifest.write_text(re.sub(r"(?m)^( +)# (?=- |[a-z]\w+: )", r"\1", manifest.read_text()))

    assert "momentum" in str(read(manifest.read_text()))
    assert run("validate", "job.yaml").output == "job.yaml: TuningJob my-job is valid\n"


def test_init_keeps_an_existing_file_and_checks_the_name(manifest):
    manifest.write_text("mine")

    assert "--force" in run("init", "job.yaml").stderr
    assert manifest.read_text() == "mine"
    assert "lower-case" in run("init", "--name", "My Job").stderr
    assert read(run("init", "--name", "no").stdout)["metadata"]["name"] == "no"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("maxTrials: 12", "maxTrails: 12", "spec.maxTrails: unknown field; did you mean maxTrials?"),
        ("metric: loss", "metrik: loss", "spec.objective.metrik: unknown field; did you mean metric?"),
        ("mode: min", "mode: MIN", 'spec.objective.mode: must be max or min, not "MIN"; did you mean min?'),
        ("kind: TuningJob", "kind: Tuningjob", "did you mean TuningJob?"),
        ("trialyard.dev/v1", "trialyard.dev/v2", "apiVersion: must be trialyard.dev/v1"),
        ("${params.lr}", "${params.lrr}", "args[0]: ${params.lrr} names no parameter; did you mean lr?"),
        ("# parallelism: 4", "image: a", "did you mean spec.trialTemplate.image?"),
        ("min: 0.001", "min: 0,001", "a comma ends a number"),
        ("maxSteps: 9", 'maxSteps: "\\e[2J"', 'must be a whole number, not "\\u001b[2J"'),
    ],
)
def test_a_mistake_is_named_once_with_file_and_line(manifest, right, wrong, message):
    text = f"{CLAIM}---\n{manifest.read_text()}".replace(right, wrong)
    manifest.write_text(text)
    line = text[: text.index(wrong)].count("\n") + 1

    result = run("validate", "job.yaml")

    (error,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert error.startswith(f"job.yaml:{line}: error: ")
    assert message in error


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("asha: .*", "asha:", "spec.scheduler.asha: has no value"),
        ("graceSteps: 1", "graceSteps: 9", "spec.scheduler.asha.graceSteps: 9 is not below maxSteps (9)"),
        ("asha: .*", "median: {graceSteps: 20}", "spec.scheduler.median.graceSteps: 20 is not below"),
        (
            r"(?s)asha: [^\n]*(.*)# storage",
            r"pbt: {interval: 10}\1storage",
            "spec.scheduler.pbt.interval: 10",
        ),
        (r"{params\.lr", "{param.lr", "spec.trialTemplate.args[0]: ${param.lr} is passed on as it stands"),
        (
            r"{params\.lr",
            "{trialParameters.lr",
            "spec.trialTemplate.args[0]: ${trialParameters.lr} is passed",
        ),
        (r"\${params\.lr}", "{{ params.lr }}", "spec.trialTemplate.args[0]: {{ params.lr }} is passed on"),
        ("memory: 256Mi", "memory: 256", "spec.trialTemplate.bundles[0].memory: 256 is less than 1Mi"),
    ],
)
def test_a_warning_does_not_fail(manifest, right, wrong, message):
    asha = "algorithm: random\n  scheduler:\n    asha: {graceSteps: 1}"
    manifest.write_text(re.sub(right, wrong, manifest.read_text().replace("algorithm: auto", asha)))

    result = run("validate", "job.yaml")

    assert result.exit_code == 0
    assert f"warning: {message}" in result.stderr


def test_every_file_is_checked_even_after_one_that_cannot_be_read(manifest):
    Path("pools.yaml").write_text("pools: [{name: a, policy: lifo}]")

    result = run("validate", "absent.yaml", "job.yaml", "--config", "pools.yaml", "-o", "json")

    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["valid"]) == (1, False)
    assert [(p["file"], p["field"]) for p in answer["problems"]] == [
        ("absent.yaml", ""),
        ("pools.yaml", "pools[0].policy"),
    ]
    assert answer["passed"] == [{"file": "job.yaml", "kind": "TuningJob", "name": "my-job"}]


def test_a_file_with_nothing_of_ours_is_an_error():
    assert "holds no TuningJob or TrialGroup" in run("validate", "-", input=CLAIM).stderr


def test_a_log_shows_its_reports_and_what_is_odd_about_them(manifest):
    log = "epoch=1 loss=0.5 lr=3\nepoch=1 loss=0.4\nepoch=12 loss=nan\n"

    result = run("validate", "job.yaml", "--log", "-", input=log)

    rows = [line.split() for line in result.stdout.splitlines()[-3:]]
    assert rows == [["1", "0.5", "lr=3"], ["1", "0.4"], ["12", "nan"]]
    assert "more than once at step 1" in result.stderr
    assert "step 12 is past maxSteps" in result.stderr


def test_a_log_whose_steps_go_back_gets_a_warning(manifest):
    log = "step=1 loss=0.5\nstep=2 loss=0.4\nstep=1 loss=0.3\n"

    assert "the steps go back from 2 to 1" in run("validate", "job.yaml", "--log", "-", input=log).stderr


def test_a_log_without_the_objective_names_what_it_holds(manifest):
    result = run("validate", "job.yaml", "--log", "-", input="val_loss=0.5 acc=1\n")

    assert result.exit_code == 1
    assert "NoMetric; it printed val_loss, acc; did you mean val_loss?" in result.stderr


def test_schema_prints_the_published_schema():
    assert json.loads(run("schema").stdout) == json.loads(PUBLISHED_SCHEMA.read_text())


@pytest.mark.parametrize("log", ["m.csv", "./m.csv", "-"])
def test_a_source_is_read_from_a_bare_name_or_a_pipe(manifest, log):
    body, rows = read(manifest.read_text()), "step,loss\n1,0.5\n2,0.25\n"
    body["spec"]["objective"] = {"metric": "loss", "mode": "min", "source": {"file": "**/metrics.csv"}}
    manifest.write_text(json.dumps(body))
    Path("m.csv").write_text(rows)

    answer = json.loads(run("validate", "job.yaml", "--log", log, "-o", "json", input=rows).stdout)

    assert [each["value"] for each in answer["logs"][0]["reports"]] == [0.5, 0.25]
