"""A sandbox in a folder that the user works in."""

import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from trialyard import sandbox
from trialyard.sandbox import folder
from trialyard.sandbox.credentials import write_credentials
from trialyard.sandbox.layout import ID_VARIABLE, Layout, Settings

SETTINGS = Settings("folder-test", "/programs", 1, 1, 0, 2, False, None, False, None)
USERS = [
    "bin/tool",
    "state/settings.json",
    "state/etcd/data",
    "pods/a.yaml",
    "logs/train.log",
    "volumes/mine",
]


def write(root, names, text="mine"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def make_files(root):
    """All that `up` does to the folder."""
    layout = Layout(root)
    with folder.lock(layout):
        folder.prepare(layout, SETTINGS)
    write_credentials(layout, "https://127.0.0.1:1")
    layout.log("operator").write_text("the sandbox's")


def test_the_users_files_outlast_any_number_of_ups_and_downs(tmp_path):
    write(tmp_path, ["train.py"])
    tmp_path.chmod(0o755)
    make_files(tmp_path)
    sandbox.down(tmp_path)
    assert not (tmp_path / "bin").exists()
    write(tmp_path, USERS)
    assert not sandbox.down(tmp_path)
    sandbox.up(tmp_path, nodes=0, operator=False, tied=True)
    try:
        assert tmp_path.stat().st_mode & 0o777 == 0o755
        for private in ("kubeconfig", "sandbox.state", "logs/etcd.log"):
            assert not (tmp_path / private).stat().st_mode & 0o077
        write(tmp_path, ["bin/later", "state/later"])
    finally:
        assert sandbox.down(tmp_path)
    mine = {*USERS, "train.py", "bin/later", "state/later"}
    assert all((tmp_path / name).read_text() == "mine" for name in mine)
    assert {name for name in files(tmp_path) - mine if not name.startswith("logs/")} == {"sandbox.lock"}


@pytest.mark.parametrize(
    "name", ["kubeconfig", "sandbox.json", "bin/kubectl", "logs/operator.log", "sandbox.lock"]
)
@pytest.mark.parametrize("was_a_sandbox", [False, True])
def test_a_file_of_the_users_that_has_one_of_our_names_is_left_alone(tmp_path, name, was_a_sandbox):
    if was_a_sandbox:
        make_files(tmp_path)
        sandbox.down(tmp_path)
    write(tmp_path, [name])
    assert not sandbox.down(tmp_path)
    with pytest.raises(sandbox.SandboxError, match=f"already holds .*{name}"):
        sandbox.up(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_what_the_user_replaced_while_it_was_up_stays(tmp_path):
    make_files(tmp_path)
    (tmp_path / "bin/kubectl").unlink()
    write(tmp_path, ["kubeconfig", "sandbox.json", "bin/kubectl"])
    sandbox.down(tmp_path)
    assert files(tmp_path) >= {"kubeconfig", "sandbox.json", "bin/kubectl"}


def test_a_sandbox_of_the_first_version_goes_down_and_its_folder_is_used_again(tmp_path):
    pod = "pods/0b0e5c1e-7d0a-4c56-9d0e-2f1f6f3f8a11/trial.0.log"
    write(tmp_path, ["state/tokens.csv", "state/ca.crt", "state/etcd/db", "kubeconfig", pod], "token,admin")
    write(tmp_path, ["sandbox.lock", "logs/etcd.log", "state/mine", "bin/mine"], "")
    write(tmp_path, ["state/settings.json"], json.dumps(asdict(SETTINGS) | {"id": str(tmp_path)}))
    (tmp_path / "bin/kubectl").symlink_to("/programs/kubectl")
    with (tmp_path / "sandbox.lock").open("rb") as lock:
        assert folder.try_lock(lock)
        argv = [sys.executable, "-c", "import signal; signal.pause()"]
        guardian = subprocess.Popen(argv, env={ID_VARIABLE: str(tmp_path)}, pass_fds=[lock.fileno()])
    write(tmp_path, ["state/guardian.pid"], str(guardian.pid))
    assert sandbox.down(tmp_path)
    assert guardian.wait() < 0
    assert files(tmp_path) == {"sandbox.lock", "logs/etcd.log", "state/mine", "bin/mine"}
    make_files(tmp_path)
    assert not (tmp_path / "logs/etcd.log").exists()
