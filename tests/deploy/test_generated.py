import subprocess
import tomllib

import yaml

from charts.generate import CHART, FOLDERS, ROOT, chart_files, kustomize_files
from trialyard.sandbox.binaries import control_plane, ensure


def identity(obj):
    return obj["kind"], obj["metadata"]["name"]


def test_generated_files_are_current():
    wanted = chart_files() | kustomize_files()
    present = {path for folder in FOLDERS for path in folder.rglob("*") if path.is_file()}
    stale = [
        str(path.relative_to(ROOT))
        for path in sorted(present | set(wanted))
        if not path.exists() or path.read_text() != wanted.get(path)
    ]
    assert not stale, "run make generate-deploy"


def test_kustomize_installs_what_the_chart_does(helm):
    built = subprocess.check_output([control_plane() / "kubectl", "kustomize", ROOT / "deploy"])
    objects = {identity(obj): obj for obj in yaml.load_all(built, yaml.CSafeLoader)}
    del objects["Namespace", "trialyard"]
    from_chart = {identity(obj): obj for obj in helm.render({"crds": {"install": True}}, "trialyard")}
    for obj in [*from_chart.values(), from_chart["Deployment", "trialyard"]["spec"]["template"]]:
        obj["metadata"].get("labels", {}).pop("app.kubernetes.io/managed-by", None)
    assert objects == from_chart


def test_the_chart_installs_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_workflow_and_the_scripts_pass_their_linters():
    tools = ensure("actionlint=1", "shellcheck")
    workflows = list(ROOT.glob(".github/workflows/*"))
    subprocess.run([tools / "actionlint", f"-shellcheck={tools}/shellcheck", *workflows], check=True)
    subprocess.run([tools / "shellcheck", ROOT / ".ci/packages", *ROOT.glob("tests/e2e/**/*.sh")], check=True)
