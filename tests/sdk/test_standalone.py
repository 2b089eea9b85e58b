"""The SDK away from the operator and from a cluster."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

SDK = Path(__file__).parents[2] / "sdk"
PROGRAM = """
from trialyard_sdk import run
def train(trial):
    for step in trial.steps():
        trial.report({"loss": trial.params["lr"] * step + trial.seed}, save=lambda folder: 1 / 0)
run(train, defaults={"lr": 0.5}%s)
"""


def python(*args, **env):
    return subprocess.run(
        [sys.executable, *args], env=env or None, capture_output=True, text=True, check=True
    )


def test_it_installs_alone_and_needs_only_the_standard_library(tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, SDK)
    [wheel] = tmp_path.glob("trialyard_sdk-*-py3-none-any.whl")
    python("-m", "zipfile", "--extract", wheel, tmp_path / "site")
    [metadata] = tmp_path.glob("site/*.dist-info/METADATA")
    required = [line for line in metadata.read_text().splitlines() if line.startswith("Requires-Dist")]
    assert required and all("; extra == " in line for line in required)
    # -S leaves out every installed package.
    source = "import trialyard_sdk._rank_zero, trialyard_sdk._other_rank" + PROGRAM % ", max_steps=2"
    printed = python("-S", "-c", source, PYTHONPATH=str(tmp_path / "site")).stdout
    assert printed == "step=1 loss=0.5\nstep=2 loss=1.0\n"


def test_it_is_written_for_python_3_9():
    sources = list(SDK.glob("trialyard_sdk/**/*.py"))
    assert sources
    for source in sources:
        ast.parse(source.read_text(), source.name, feature_version=(3, 9))


def test_outside_a_cluster_it_loads_no_network_code_and_ends_by_itself():
    source = PROGRAM % "" + "import sys; print({'ssl', 'socket', 'http'} & set(sys.modules))"
    assert python("-c", source).stdout.splitlines()[-2:] == ["step=10 loss=5.0", "set()"]


@pytest.mark.parametrize(
    ("variables", "last"),
    [
        ({"TRIALYARD_MAX_STEPS": "27"}, "27 27"),
        ({"TRIALYARD_MAX_STEPS": "27", "TRIALYARD_UNTIL_STEP": "12"}, "12 27"),
        ({"TRIALYARD_UNTIL_STEP": "12"}, "12 None"),
    ],
)
def test_a_repeated_trial_takes_its_steps_from_the_job(variables, last):
    source = "import trialyard_sdk as s; s.run(lambda t: print(max(t.steps()), t.max_steps), max_steps=3)"
    assert python("-c", source, **variables).stdout == f"{last}\n"


def test_the_variables_of_a_best_trial_repeat_it_on_a_laptop():
    variables = {"TRIALYARD_PARAMS": json.dumps({"lr": 2}), "TRIALYARD_SEED": "7"}
    assert python("-c", PROGRAM % ", max_steps=1", **variables).stdout == "step=1 loss=9.0\n"
