"""What `run --code` takes from a folder."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.cli.manifests import job, template
from trialyard.client import code_archive
from trialyard.client.code_archive import pack
from trialyard.client.errors import TrialyardError
from trialyard.client.submit import Submission

WANTED = ["train.py", "pkg/model.py", "env/settings.py", "data/keep.log", "a b/é\n.txt"]
NEVER = [
    *(".env", "pkg/.env", "pkg/.env.local", "prod.env", ".envrc", "pkg/__pycache__/model.pyc"),
    *("pkg/any-name/pyvenv.cfg", "pkg/any-name/lib/x.py", "conda/conda-meta/history", "conda/bin/python"),
    *("trialyard-results/a/best.json", "out/status.json", "out/trials.csv", "out/checkpoint/weights"),
    *("yard/sandbox.lock", "yard/kubeconfig"),
]
IGNORED = ["data/run.log", "build/x.o", "pkg/secret.txt"]


def fill(root, *names, text="x"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def git(folder, *words):
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    return subprocess.check_output(["git", *who, *words], cwd=folder, text=True).strip()


def opened(archive):
    return tarfile.open(fileobj=io.BytesIO(b"".join(archive.chunks(1000))))


def shipped(folder):
    return sorted(name.removeprefix("code/") for name in opened(pack(folder)).getnames() if name != "files")


@pytest.mark.parametrize("repository", [None, "project", "."])
def test_ignored_files_environments_and_results_stay_behind(tmp_path, repository):
    root = fill(tmp_path / "project", *WANTED, *NEVER, *IGNORED)
    (root / ".gitignore").write_bytes(b"\xef\xbb\xbf*.log\r\n!keep.log\r\nbuild/\r\n")
    (root / "pkg/.gitignore").write_text("secret.txt\n")
    os.mkfifo(root / "pipe")
    if repository:
        git(tmp_path / repository, "init", "-q")
        git(root, "add", "-f", ".env", "train.py")
    assert shipped(root) == sorted([*WANTED, ".gitignore", "pkg/.gitignore"])


def test_a_home_folder_keeps_its_hidden_files(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    fill(tmp_path, "train.py", ".ssh/id_ed25519", ".kube/config", ".netrc", "pkg/.settings")
    assert shipped(tmp_path) == ["pkg/.settings", "train.py"]


def test_git_decides_from_above_the_folder_and_inside_nested_repositories(tmp_path):
    fill(
        tmp_path, "src/a.py", "src/a.bin", "src/forced.bin", "src/deleted.py", "src/lib/b.py", "src/lib/b.tmp"
    )
    fill(tmp_path, "scratch/c.py")
    (tmp_path / ".gitignore").write_text("*.bin\nscratch/\n")
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "-f", "src/forced.bin", "src/deleted.py")
    (tmp_path / "src/deleted.py").unlink()
    git(tmp_path / "src/lib", "init", "-q")
    fill(tmp_path, "src/lib/.git/info/exclude", text="*.tmp\n")
    assert shipped(tmp_path / "src") == ["a.py", "forced.bin", "lib/b.py"]
    assert shipped(tmp_path / "scratch") == ["c.py"]


def test_the_hash_follows_names_contents_and_modes_and_the_commit_is_recorded(tmp_path):
    fill(tmp_path, "train.py", "job.yaml")
    assert pack(tmp_path).commit is None
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "first")
    first, head = pack(tmp_path), git(tmp_path, "rev-parse", "HEAD")
    os.utime(tmp_path / "train.py", (5, 5))
    fill(tmp_path, ".env", "trialyard-results/a/best.json")
    again = pack(tmp_path)
    assert (again.hash, again.digest, again.commit) == (first.hash, first.digest, head)

    def hash_now():
        return pack(tmp_path, unhashed=tmp_path / "job.yaml").hash

    hashes = {hash_now()}
    fill(tmp_path, "job.yaml", text="maxTrials: 9")
    assert hash_now() in hashes
    fill(tmp_path, "train.py", text="y")
    hashes.add(hash_now())
    (tmp_path / "train.py").chmod(0o755)
    hashes.add(hash_now())
    (tmp_path / "train.py").rename(tmp_path / "run.py")
    assert len({*hashes, hash_now()}) == 4
    assert pack(tmp_path).commit == f"{head}-dirty"


def test_a_link_is_never_followed_out_of_the_folder(tmp_path):
    root = fill(tmp_path, "private/key", "project/train.py") / "project"
    (root / "keys").symlink_to(tmp_path / "private")
    (root / "main.py").symlink_to(root / "train.py")
    archive = pack(root)
    links = {each.name: each.linkname for each in opened(archive) if each.issym()}
    assert links == {"code/keys": str(tmp_path / "private"), "code/main.py": "train.py"}
    assert [warning.split()[0] for warning in archive.warnings] == ["keys"]


@pytest.mark.parametrize("start", [["src/train.py"], ["-m", "src.lib.loop"]])
def test_a_program_finds_the_sdk_in_a_python_that_lacks_it(tmp_path, start):
    fill(tmp_path, "project/src/train.py", text="import lib.loop")
    fill(tmp_path, "project/src/lib/loop.py", text="import trialyard_sdk; print(trialyard_sdk.__file__)")
    opened(pack(tmp_path / "project")).extractall(tmp_path / "pod", filter="data")
    printed = subprocess.check_output([sys.executable, "-SE", *start], cwd=tmp_path / "pod/code", text=True)
    assert str(tmp_path / "pod") in printed


def test_a_folder_over_a_limit_is_refused_with_its_largest_files(tmp_path, monkeypatch):
    fill(tmp_path, "train.py", "data/a", "data/b")
    (tmp_path / "data/weights.bin").write_bytes(os.urandom(4 << 20))
    with pytest.raises(TrialyardError, match=r"no `storage` is 3 MiB.* are data/weights.bin \(4.0 MiB\)"):
        Submission.prepare(job("big", template("true")), code=tmp_path)
    os.truncate(tmp_path / "data/a", 1 << 40)
    with pytest.raises(TrialyardError, match=r"limit is 256 MiB.* are data/a .*, data/weights.bin"):
        pack(tmp_path)
    monkeypatch.setattr(code_archive, "MAX_FILES", 3)
    with pytest.raises(TrialyardError, match="limit of 3 files, many of them in data"):
        pack(tmp_path)
