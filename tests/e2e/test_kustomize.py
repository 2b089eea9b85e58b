import shutil

import yaml

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import ROOT, run
from tests.e2e.namespace import IMAGES, Namespace, example


def test_kubectl_alone_installs_it(own_cluster, tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    team, home = Namespace.create("trialyard-team"), f"trialyard-{tmp_path.stat().st_ino}"
    name, tag = IMAGES[images.OPERATOR].rsplit(":", 1)
    overlay = {
        "resources": ["deploy"],
        "namespace": home,
        "images": [{"name": "trialyard", "newName": name, "newTag": tag}],
    }
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    try:
        run("kubectl", "apply", "--kustomize", tmp_path)
        Namespace(home).kubectl("rollout", "status", "deployment/trialyard", "--timeout=3m")
        team.apply(*example("toy/fifo.yaml"))
        assert round(team.wait("tuningjob/toy-fifo", phase="Succeeded")["best"]["value"], 2) == 0.39
    finally:
        team.remove()
        run("kubectl", "delete", "--kustomize", tmp_path, "--ignore-not-found")
