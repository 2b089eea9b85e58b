"""The SDK and the helpers' commands against a real S3-compatible server. The operator is scripted."""

import contextlib
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.harness import wait_for
from tests.harness.object_store import BUCKET, PASSWORD, ObjectStore
from tests.sdk.fake_operator import output_of
from trialyard.api.trialgroup import Storage, TrialTemplate
from trialyard.manifests.bucket_pods import bucket_command, bucket_container, interpreter
from trialyard.sandbox.ports import Ports
from trialyard_sdk import _bucket
from trialyard_sdk._bucket_store import local_files

SAVES = """
    def train(trial):
        for step in trial.steps():
            trial.report({"score": step}, save=lambda folder: (folder / "w").write_text(str(step)))
    run(train)
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with contextlib.closing(ObjectStore(tmp_path_factory.mktemp("store"))) as store:
        yield store


@pytest.fixture
def prefix(tmp_path):
    return tmp_path.name


@pytest.fixture
def pod(store, tmp_path, prefix):
    """The variables of a pod, which has a disk of its own."""

    def variables(name="pod"):
        (tmp_path / name).mkdir(exist_ok=True)
        ours = {
            "TRIALYARD_STORAGE_URL": f"s3://{BUCKET}/{prefix}",
            "TRIALYARD_STORAGE_DIR": str(tmp_path / name),
        }
        return store.variables | ours

    return variables


def template(**fields):
    return TrialTemplate.model_validate({"image": "example", "bundles": [{"cpu": 1}], **fields})


def helper(env, *arguments):
    trial = template(command=[sys.executable], storage={"url": env["TRIALYARD_STORAGE_URL"]})
    given = {
        each["name"]: each["value"].replace("$$", "$") for each in bucket_container(trial, "x", ())["env"]
    }
    return subprocess.run(
        bucket_command(trial, *arguments), env=os.environ | env | given, capture_output=True
    )


def test_ranks_on_two_pods_save_one_checkpoint_and_each_pod_restores_all_of_it(operator, store, pod, prefix):
    source = """
        trial, rank = current(), os.environ["RANK"]
        if trial.restore_dir:
            print("found", sorted(os.listdir(trial.restore_dir)))
            print("notes", [p.name for p in sorted(trial.trial_dir.glob("note-*"))])
        def save(folder):
            (folder / "empty").mkdir(exist_ok=True)
            (folder / f"part [{rank}]*").write_text(rank)
        (trial.trial_dir / f"note-{rank}").touch()
        print("trains")
        trial.report({"score": 1}, save=save)
    """

    def attempt(*pods):
        with contextlib.closing(Ports()) as ports:
            group = {"WORLD_SIZE": "3", "MASTER_ADDR": "127.0.0.1", "TRIALYARD_PEER_KEY": "key"}
            # By name: a trial from `current` ends at the interpreter's exit, where a look-up is harder.
            group |= {"TRIALYARD_PEER_PORT": str(ports.reserve())}
            group |= {"AWS_ENDPOINT_URL": f"http://localhost:{store.port}"}
            ranks = [operator.start(source, RANK=str(n), **pod(name) | group) for n, name in enumerate(pods)]
            return [output_of(rank) for rank in ranks]

    operator.assign(maxSteps=1, saveLast=True)
    attempt("a", "b", "b")
    parts = [f"part [{rank}]*" for rank in range(3)]
    assert store.keys(f"{prefix}/checkpoints/t0") == ["a1-t1-1.complete", *(f"a1-t1-1/{n}" for n in parts)]
    assert not list(operator.volume.rglob("part *"))

    operator.assign(attempt=2, startStep=1, restore="checkpoints/t0/a1-t1-1")
    outputs = attempt("c", "c", "d")
    assert all(f"found {['empty', *parts]}" in output for output in outputs)
    assert "notes ['note-0', 'note-1', 'note-2']" in outputs[0]
    assert store.read(f"{prefix}/trials/t0/output.log").count(b"trains") == 2


def test_a_kill_in_mid_upload_leaves_no_checkpoint_and_the_clean_up_takes_its_parts(
    operator, store, pod, prefix
):
    source = """
        import s3fs
        call = s3fs.S3FileSystem._call_s3
        async def dying(self, method, *arguments, **more):
            if method == "complete_multipart_upload" and "t1-2" in more["Key"]:
                os._exit(9)
            return await call(self, method, *arguments, **more)
        s3fs.S3FileSystem._call_s3 = dying
        def save(folder):
            (folder / "small").write_text("x")
            (folder / "large").write_bytes(bytes(17 << 20))
        def train(trial):
            for step in trial.steps():
                trial.report({"score": step}, save=save)
        run(train)
    """
    env, folder = (
        pod() | {"TRIALYARD_STORAGE_URL": f"s3://{BUCKET}/{prefix}/job"},
        f"{prefix}/job/checkpoints/t0",
    )
    operator.assign(objective={"metric": "score", "mode": "max", "summary": "best"})
    operator.run(source, code=9, **env)
    assert "a1-t1-2/small" in store.keys(folder) and store.unfinished_uploads() == 1

    operator.assign(attempt=2, restore="checkpoints/t0/a1-t1-2")
    operator.run(SAVES, code=1, **env)
    assert operator.finished[-1]["error"]["reason"] == "CheckpointMissing"

    done = helper(pod(), "clean_up", "job", "t0", "2", "a1-t1-1", "--", "2", "e30=")
    assert done.returncode == 0, done.stderr
    assert store.keys(folder) == ["a1-t1-1.complete", "a1-t1-1/large", "a1-t1-1/small"]
    assert store.unfinished_uploads() == 0 and json.loads(store.read(f"{prefix}/job/result.json")) == {}


def test_a_store_that_goes_away_delays_the_trial_and_old_checkpoints_go(operator, store, pod, prefix):
    source = """
        def train(trial):
            for step in trial.steps():
                while step == 3 and not os.path.exists("away") or step == 4 and not os.path.exists("end"):
                    time.sleep(0.01)
                trial.report({"score": step}, save=lambda folder: (folder / "w").write_text(str(step)))
        run(train)
    """
    operator.assign(maxSteps=4, objective={"metric": "score", "mode": "max", "summary": "best"})
    operator.answer = lambda _: {"keep": [operator.reports[-1]["checkpoint"]]}
    program = operator.start(source, AWS_MAX_ATTEMPTS="1", **pod())
    wait_for(lambda: len(operator.reports) == 2)
    store.kill()
    (operator.volume / "away").touch()
    assert any("trying again" in line for line in program.stdout)
    store.start()
    wait_for(lambda: store.keys(f"{prefix}/checkpoints/t0") == ["a1-t1-3.complete", "a1-t1-3/w"])
    (operator.volume / "end").touch()
    output_of(program)
    assert operator.finished[0]["error"] is None


def test_calls_in_a_row_wait_for_a_store_only_once(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(_bucket, "time", clock)
    bucket = _bucket.Bucket(f"file://{tmp_path}")

    def away(_path):
        raise ConnectionError

    def waited():
        began = clock.now
        with pytest.raises(_bucket.BucketError, match="away for 300 s"):
            bucket._call("write", "key", away)
        return clock.now - began

    assert 300 < waited() + waited() + waited() <= 310
    clock.sleep(60)
    assert waited() > 300


def test_links_neither_loop_nor_bring_a_data_set_into_the_trials_folder(tmp_path):
    for name in ("data/set", "own/deep/file"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for name, target in {"up": "..", "deep/self": ".", "data": "../data", "copy": "deep/file"}.items():
        (tmp_path / "own" / name).symlink_to(target)

    assert sorted(local_files(tmp_path / "own", linked_folders=True)) == ["copy", "data/set", "deep/file"]
    assert sorted(local_files(tmp_path / "own", linked_folders=False)) == ["copy", "deep/file"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"TRIALYARD_STORAGE_URL": "s3://no-such/x"}, "no such bucket"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no credentials"),
        ({"AWS_SECRET_ACCESS_KEY": f"{PASSWORD}\n"}, "AWS_SECRET_ACCESS_KEY begins or ends with a space"),
        ({"WITHOUT": "s3fs"}, "needs the package s3fs"),
    ],
)
def test_an_unusable_store_fails_the_trial_at_its_start(operator, pod, change, said):
    operator.assign()
    source = "import sys; sys.modules[os.environ.get('WITHOUT', '-')] = None; run(lambda _: print('trains'))"
    output = operator.run(source, code=1, **pod() | change)
    error = operator.finished[0]["error"]
    assert error["reason"] == "StoreUnusable" and said in error["message"]
    assert "trains" not in output and PASSWORD not in output + str(operator.requests)


@pytest.mark.parametrize(
    "url",
    ["s3://key:secret@b/x", "s3://b/x?token=1", "b/x", "s3://", "s3://b/../x", "s3://b/*", "s3://b:9000/x"],
)
def test_a_url_holds_only_a_bucket_and_a_prefix(url):
    with pytest.raises(ValueError, match="must look like s3://bucket/prefix"):
        Storage(url=url)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/opt/env/bin/python3.12 train.py", "/opt/env/bin/python3.12"),
        ("conda run -n ml python train.py", "conda run -n ml python"),
        ("uv run train.py", "uv run python"),
        ("/opt/env/bin/torchrun train.py", "/opt/env/bin/python python python3"),
        ("bash -c source /env/bin/activate; python x.py", "/env/bin/python python python3"),
    ],
)
def test_helpers_use_the_trials_interpreter(command, expected):
    words = interpreter(template(command=command.split()))
    assert (words[-1] if words[0] == "sh" else " ".join(words)) == expected
