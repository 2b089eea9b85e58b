"""Installed outside the checkout, `run --sandbox` tunes a user's own scripts: the tutorial's."""

import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.cli.commands import as_user
from tests.docs.pages import ROOT, tutorial_commands

UV = [sys.executable, "-m", "uv", "--quiet"]


def call(*argv, **options):
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=280, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A copy of the source, and an environment that has only what a wheel built from it asks for."""
    folder = tmp_path_factory.mktemp("installed")
    source, python = folder / "source", folder / "venv/bin/python"
    for name in ("operator", "sdk"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    call(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, source)
    call(*UV, "venv", "--python", sys.executable, folder / "venv")
    # The versions that the other tests ran with.
    pins = call(*UV[:-1], "pip", "freeze", "--python", sys.executable, "--exclude-editable").stdout
    (folder / "pins.txt").write_text("".join(line for line in pins.splitlines(True) if "==" in line))
    call(
        *UV, "pip", "install", "--python", python, "--constraint", folder / "pins.txt", *folder.glob("*.whl")
    )
    return source, python


def tutorial_command(*words):
    return shlex.split(next(line for line in tutorial_commands() if set(words) <= set(line.split())))


def test_from_a_wheel(installation, home):
    user = as_user(home, installation[1])
    output = call(*tutorial_command("job.yaml", "--sandbox"), **user).stdout
    assert "trialyard-results/spirals/" in output
    kept = home / "trialyard-results/spirals"
    assert {path.name for path in kept.iterdir()} == {
        "status.json",
        "best.json",
        "trials.csv",
        "report.html",
        "job.json",
        "trials.jsonl",
    }
    best = json.loads((kept / "best.json").read_text())
    assert best["value"] > 0.95
    repeated = call("bash", "-c", best["programs"][0]["line"], **user).stdout
    assert f"epoch={best['step']} accuracy={best['value']:.3f}" in repeated


def test_from_a_git_url(installation, home):
    source, python = installation
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Source"]):
        call(*git, *step)
    call(*UV, "pip", "uninstall", "--python", python, "trialyard")
    call(*UV, "pip", "install", "--python", python, f"git+{source.as_uri()}")

    result = call(*tutorial_command("pbt.yaml", "--sandbox"), "-o", "json", **as_user(home, python))
    best = json.loads(result.stdout)["best"]
    assert "trialyard-results/spirals-pbt/checkpoint" in result.stderr
    model = np.load(home / "trialyard-results/spirals-pbt/checkpoint/model.npz")
    assert best["value"] > 0.95
    assert model["v"].shape == (best["params"]["width"],)
