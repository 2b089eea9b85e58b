"""PBT with no shared volume. MinIO runs beside the control plane, and is killed with the pods that upload."""

import contextlib
import subprocess

import pytest

from tests.e2e.cluster import images
from tests.e2e.cluster.settings import CONTROL_PLANE
from tests.e2e.cluster.tools import ClusterError
from tests.e2e.namespace import in_private_cluster, job, template
from tests.harness import wait_for
from tests.harness.object_store import BUCKET, PASSWORD, ObjectStore

PROGRAM = """
import asyncio, os, s3fs, trialyard_sdk

SIZE, POD, call = 17 << 20, os.environ["HOSTNAME"], s3fs.S3FileSystem._call_s3

async def stalling(self, method, *arguments, **more):
    if method == "complete_multipart_upload" and stalls:
        await call(self, "put_object", Bucket=more["Bucket"], Key=f"stalled/{POD}", Body=b"")
        await asyncio.sleep(3600)
    return await call(self, method, *arguments, **more)

s3fs.S3FileSystem._call_s3 = stalling

def train(trial):
    global stalls
    if trial.restore_dir:
        assert (trial.restore_dir / "step").read_text() == str(trial.step)
        assert (trial.restore_dir / "weights").read_bytes() == bytes([trial.step]) * SIZE
    else:
        assert trial.step == 0
    def save(folder):
        (folder / "step").write_text(str(trial.step))
        (folder / "weights").write_bytes(bytes([trial.step]) * SIZE)
    for step in trial.steps():
        stalls = step == 2 and not s3fs.S3FileSystem(use_listings_cache=False).exists("models/go-on")
        trial.report({"score": trial.params["x"]}, save=save)

trialyard_sdk.run(train)
"""


@pytest.fixture
def store(team, tmp_path):
    if not in_private_cluster():
        pytest.skip("only the pods of the private cluster can reach a server of this test's")
    with contextlib.closing(ObjectStore(tmp_path, CONTROL_PLANE)) as store:
        yield store


def test_pbt_outlives_killed_uploads_and_a_restart_of_the_store(team, store, tmp_path):
    variables = store.variables | {"AWS_MAX_ATTEMPTS": "1"}
    team.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "store"}, "stringData": variables})
    env = [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": "store", "key": name}}} for name in variables
    ]
    trial = template(
        ["python", "-c", PROGRAM], images.EXAMPLES, env=env, storage={"url": f"s3://{BUCKET}/pbt"}
    )
    trial["bundles"] = [{"cpu": "50m", "memory": "384Mi"}]
    fields = {"maxTrials": 2, "parallelism": 2, "maxSteps": 4, "placement": {"strategy": "Spread"}}
    team.apply(job("pbt", trial, scheduler={"pbt": {"interval": 1}}, **fields))

    wait_for(lambda: len(store.keys("stalled")) == 2, 180)
    stalled = store.keys("stalled")
    assert len({team.get(f"pod/{name}")["spec"]["nodeName"] for name in stalled}) == 2
    assert store.unfinished_uploads() == 2
    store.client.put_object(Bucket=BUCKET, Key="go-on", Body=b"")
    store.kill()
    team.kubectl("delete", "pod", *stalled, "--grace-period=1")

    def a_trial_waits():
        with contextlib.suppress(ClusterError):
            return "trying again" in team.kubectl("logs", "--selector=trialyard.dev/job=pbt")

    wait_for(a_trial_waits, 180)
    store.start()

    status = team.wait("tuningjob/pbt", 300, phase="Succeeded")
    trials = team.trials("pbt").values()
    assert [(each["phase"], each.get("failures", 0)) for each in trials] == [("Succeeded", 0)] * 2
    assert not [a for each in trials for a in each["attempts"] if a.get("reason") == "CheckpointMissing"]
    assert any(each.get("exploits") for each in trials)
    wait_for(lambda: team.status("tuningjob/pbt").get("swept"), 180)
    best = status["best"]["checkpoint"]["path"].removeprefix(f"s3://{BUCKET}/pbt/")
    left = [key for key in store.keys("pbt") if not key.endswith(("/output.log", "/result.json"))]
    assert left == [f"{best}.complete", f"{best}/step", f"{best}/weights"]
    assert store.unfinished_uploads() == 0
    assert PASSWORD not in team.kubectl("get", "tuningjobs,trialgroups,events", "--output=json")

    pull = ["trialyard", "pull", "pbt", f"--namespace={team.name}", f"--out={tmp_path / 'won'}"]
    subprocess.run(pull, check=True)
    assert (tmp_path / "won/checkpoint/weights").read_bytes() == bytes([4]) * (17 << 20)
