"""What needs no cluster."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.invoking import one_line_failure, trialyard
from trialyard.cli.main import COMMANDS

BIN = Path(sys.executable).parent
CLIENT_ONLY = {"rich", "rattler", "plotly", "jinja2"}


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
    ],
)
def test_a_bad_file_starts_no_sandbox(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text)
    assert cause in one_line_failure("run", tmp_path / "job.yaml", "--sandbox")
