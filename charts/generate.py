"""Rewrites what is generated for installing: the dashboards, the chart's schema and files, and deploy/."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from charts.values import values_schema
from monitoring.dashboards import dashboards
from trialyard.sandbox.binaries import ensure

ROOT = Path(__file__).resolve().parent.parent
CHART = ROOT / "charts/trialyard"
NAMESPACE = "trialyard"
# These hold nothing but generated files.
FOLDERS = (CHART / "files", ROOT / "deploy", ROOT / "monitoring/dashboards")

_NOTICE = "# Generated from charts/trialyard by `make generate-deploy`.\n"


def chart_files() -> dict[Path, str]:
    """A chart can read only what lies inside it, hence the copies."""
    files = {
        CHART / "values.schema.json": json.dumps(values_schema(), indent=1) + "\n",
        CHART / "files/alerts.yaml": (ROOT / "monitoring/alerts.yaml").read_text(),
    }
    for crd in (ROOT / "crds").glob("*.yaml"):
        files[CHART / "files/crds" / crd.name] = crd.read_text()
    for name, text in dashboards().items():
        files[ROOT / "monitoring/dashboards" / name] = files[CHART / "files/dashboards" / name] = text
    return files


def kustomize_files() -> dict[Path, str]:
    """The chart with its default values, one file for each template, less what only Helm reads."""
    with tempfile.TemporaryDirectory() as folder:
        helm = ensure("kubernetes-helm=4") / "helm"
        options = [f"--namespace={NAMESPACE}", f"--output-dir={folder}"]
        subprocess.run(
            [helm, "template", "trialyard", CHART, *options], check=True, stdout=subprocess.DEVNULL
        )
        texts = {path.name: _without_helm(path.read_text()) for path in sorted(Path(folder).rglob("*.yaml"))}
    metadata = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    texts["namespace.yaml"] = yaml.safe_dump({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    texts["kustomization.yaml"] = yaml.safe_dump(
        {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": sorted(texts)}
    )
    return {ROOT / "deploy" / name: _NOTICE + text for name, text in texts.items()}


def _without_helm(text: str) -> str:
    marks = ("# Source: ", "app.kubernetes.io/managed-by: Helm")
    lines = [line for line in text.splitlines() if line and not line.lstrip().startswith(marks)]
    return "\n".join(lines) + "\n"


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    sources = chart_files()
    for generated in FOLDERS:
        shutil.rmtree(generated, ignore_errors=True)
    _write(sources)
    _write(kustomize_files())
