"""What needs no cluster."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.commands import one_line_failure, trialyard
from trialyard.cli.main import COMMANDS

BIN = Path(sys.executable).parent
CLIENT_ONLY = {"rich", "rattler", "plotly", "jinja2"}

JOB = """\
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: a}
spec:
  maxTrials: 1
  trialTemplate: {image: a, bundles: [{cpu: 1}]}
  objective: {metric: loss, mode: min}
  parameters:
    - {name: odd, type: int, min: 1, max: 5, step: 2}
"""


def imported_by(*args):
    argv = [sys.executable, "-X", "importtime", "-m", "trialyard", *args]
    lines = subprocess.run(argv, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_imports_nothing_heavy():
    found = imported_by("--help")
    assert "click" in found
    assert not found & {*CLIENT_ONLY, "aiohttp", "asyncio", "kubernetes", "pydantic", "yaml"}


def test_the_operator_loads_without_the_command_line_s_libraries():
    assert not imported_by("operator", "--help") & CLIENT_ONLY


@pytest.mark.parametrize("name", [name for section in COMMANDS.values() for name in section])
def test_every_command_has_help(name):
    assert f"trialyard {name}" in trialyard(name, "--help").stdout


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean 'status'?" in trialyard("stauts", code=2).stderr


def test_completion_in_bash():
    script = (
        'eval "$(trialyard completion bash)"; '
        'COMP_WORDS=(trialyard tri) COMP_CWORD=1; _trialyard_completion trialyard; echo "${COMPREPLY[@]}"'
    )
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "trials\n"


def test_no_kubeconfig(tmp_path):
    assert "--sandbox" in one_line_failure("status", "job", "--kubeconfig", tmp_path / "missing")


def test_a_cluster_that_is_down(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unanswered.getsockname()[1]}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        line = one_line_failure("--kubeconfig", tmp_path / "config", "trials", "job")
    assert f"cannot reach {server}" in line
    assert "check that the cluster is up" in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "job.yaml:2: not valid YAML"),
        ("", "holds no TuningJob or TrialGroup"),
        (
            "{apiVersion: trialyard.dev/v1, kind: TuningJob, metadata: {name: a}}",
            "job.yaml:1: spec: is required",
        ),
        (f"{JOB}---\n{{apiVersion: v1, kind: ConfigMap, metadata: a}}", "job.yaml:11: a document needs"),
        (f"{JOB}---\n{{apiVersion: v1, kind: [a], metadata: {{name: a}}}}", "job.yaml:11: a document needs"),
    ],
)
def test_a_bad_file_starts_no_sandbox(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text)
    assert cause in one_line_failure("run", tmp_path / "job.yaml", "--sandbox")


ONLY_WITH = "    - {name: x, type: int, min: 1, max: 2, when: {parameter: odd, values: [%d]}}\n"


@pytest.mark.parametrize("command", ["validate", "plan", "run"])
@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (JOB + ONLY_WITH % 2, 10, "spec.parameters[1]: when waits for odd to be 2"),
        (
            JOB + ONLY_WITH % 3 + "  search: {startWith: [{odd: 1, x: 1}]}",
            11,
            "spec.search.startWith[0]: x is set, but needs odd",
        ),
        (
            JOB.replace("mode: min", "mode: min, pattern: '(?P<value>a{999}b{999}c{999})'"),
            7,
            "spec.objective.pattern: compiles to",
        ),
    ],
    ids=["when", "startWith", "pattern"],
)
def test_a_job_that_could_only_fail_reaches_no_cluster(tmp_path, command, text, line, cause):
    (tmp_path / "job.yaml").write_text(text)
    said = one_line_failure("--kubeconfig", tmp_path / "missing", command, tmp_path / "job.yaml")
    assert f"job.yaml:{line}: " in said
    assert cause in said
