"""The image installs with --no-deps, so nothing but these tests says that its list is whole."""

import importlib.metadata
import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from charts.generate import ROOT
from trialyard.sandbox.credentials import kubeconfig

# What only the command line and the sandbox need, and the module that each is imported as.
LEFT_OUT = {
    name: name.removeprefix("py-")
    for name in ("jinja2", "pandas", "plotly", "psutil", "py-rattler", "rich", "trustme")
}


def pins(name):
    lines = (ROOT / "requirements" / name).read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def unmet(requirements, pinned):
    wanted = [r for r in map(Requirement, requirements) if not r.marker or r.marker.evaluate({"extra": ""})]
    return {r.name for r in wanted if not r.specifier.contains(pinned.get(canonicalize_name(r.name), "none"))}


def test_the_image_holds_the_projects_dependencies_but_for_the_command_lines():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert unmet(project["dependencies"], pins("image.txt")) == set(LEFT_OUT)


@pytest.mark.parametrize("name", ["image.txt", "examples.txt"])
def test_the_pins_are_the_tested_versions_with_all_that_they_need(name):
    pinned = pins(name)
    assert pinned == {package: importlib.metadata.version(package) for package in pinned}
    needs = [need for package in pinned for need in importlib.metadata.requires(package) or []]
    assert not unmet(needs, pinned)


def removed_modules():
    """What the Dockerfile installs and then takes out again."""
    text = (ROOT / "Dockerfile").read_text()
    folders = re.findall(r"(?:site-packages/(?=\w+/)|/app/(?=trialyard))([\w/]+)", text)
    return [*re.search(r"uninstall --yes ([\w ]+)", text)[1].split(), *(f.replace("/", ".") for f in folders)]


def test_the_operator_works_without_what_the_image_leaves_out(tmp_path):
    absent = [*LEFT_OUT.values(), *removed_modules()]
    assert {"sqlalchemy", "kubernetes.aio", "trialyard.sandbox"} <= set(absent)
    (tmp_path / "kubeconfig").write_text(kubeconfig("https://127.0.0.1:1", b"unused", "token"))
    program = f"""
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys({absent}))
import trialyard.cli.main, trialyard.cli.operator, trialyard.controllers
for module in pkgutil.walk_packages(trialyard.controllers.__path__, "trialyard.controllers."):
    importlib.import_module(module.name)

# These two import their libraries only when used.
from trialyard.kube.credentials import Credentials
assert Credentials(sys.argv[1]).authorization()
from tests.search.test_tpe import TrialPhase, next_draws, slope
next_draws(slope(TrialPhase.SUCCEEDED), count=1)
assert "optuna" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "kubeconfig"], cwd=ROOT, check=True)
