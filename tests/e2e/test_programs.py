"""Files in and out of a container, under the restricted profile."""

import pytest

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import ROOT, run
from tests.e2e.namespace import in_private_cluster, job, template
from tests.torch import unchanged

SCRIPT = """
. /etc/train/settings
grep -q "$level" "$TRIALYARD_PARAMS_FILE"
echo "epoch;score" >/results/metrics.csv
for epoch in 1 2 3; do
  [ "$level$epoch" != 13 ] || sleep 600
  printf "\\n$epoch;$level,$epoch" >>/results/metrics.csv
done
"""


def test_asha_by_a_file_that_a_sidecar_reads(team):
    trial = template(SCRIPT, files={"/etc/train/settings": "level=${params.level}\n"})
    team.apply(
        job(
            "files",
            trial,
            objective={"metric": "score", "mode": "max", "source": {"file": "/results/metrics.csv"}},
            parameters=[{"name": "level", "type": "choice", "values": [2, 1]}],
            search={"algorithm": "grid"},
            scheduler={"asha": {}},
            maxSteps=3,
            parallelism=1,
        )
    )

    assert team.wait("tuningjob/files", phase="Succeeded")["best"]["value"] == 2.3
    good, poor = team.trials("files").values()
    assert ([each["value"] for each in good["history"]], poor["reason"]) == ([2.1, 2.2, 2.3], "EarlyStopped")


@pytest.fixture
def torch_packages(team):
    """A claim that holds this machine's PyTorch, which spares an image of a gigabyte."""
    folder = ROOT / ".venv-torch/lib/python3.11/site-packages"
    if not folder.exists() or not in_private_cluster():
        pytest.skip("needs the private cluster, and `make install-torch` under the image's Python 3.11")
    room = {"storage": "1Gi"}
    both = {"storageClassName": "", "accessModes": ["ReadOnlyMany"]}
    volume = both | {"capacity": room, "hostPath": {"path": str(folder.resolve())}}
    claim = both | {"resources": {"requests": room}, "volumeName": "torch"}
    for kind, spec in ("PersistentVolume", volume), ("PersistentVolumeClaim", claim):
        team.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": "torch"}, "spec": spec})
    yield {"claimName": "torch", "readOnly": True}
    run("kubectl", "delete", "persistentvolume", "torch", "--wait=false")


def test_hydra_and_lightning_by_their_csv_and_tensorboard_files(team, torch_packages):
    env = [{"name": "PYTHONPATH", "value": "/torch"}, {"name": "USER", "value": "trial"}]
    trial = template(["python", *unchanged.ARGUMENTS], images.PYTHON, env=env)
    trial["bundles"] = [{"cpu": "50m", "memory": "1Gi"}]
    pod = trial["podTemplate"]["spec"]
    pod["terminationGracePeriodSeconds"] = 1
    pod["volumes"] = [{"name": "torch", "persistentVolumeClaim": torch_packages}]
    pod["containers"][0]["volumeMounts"] = [{"name": "torch", "mountPath": "/torch"}]
    team.apply(*(unchanged.job(source, trial) for source in unchanged.SOURCES))

    for source in unchanged.SOURCES:
        status = team.wait(f"tuningjob/{source}", 400, phase="Succeeded")
        unchanged.check(status, *team.trials(source).values())
