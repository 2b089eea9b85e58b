"""Programs from conda-forge, installed once into the user's cache."""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from trialyard.sandbox.errors import SandboxError

DEFAULT_KUBERNETES = "1.34"
VERSION_VARIABLE = "TRIALYARD_KUBERNETES_VERSION"
# The download's exit code when conda-forge has no such package.
NOT_OFFERED = 3

_INSTEAD = "Use kind (https://kind.sigs.k8s.io) for a local cluster, and install Trialyard there with Helm."


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "trialyard"


def kubernetes_version() -> str:
    version = os.environ.get(VERSION_VARIABLE) or DEFAULT_KUBERNETES
    if not re.fullmatch(r"v?1\.\d+(\.\d+)?", version):
        raise SandboxError(f"{VERSION_VARIABLE} must be a version such as 1.34 or 1.34.3, not {version!r}")
    return version.removeprefix("v")


def control_plane() -> Path:
    """The folder that holds etcd, kube-apiserver, kube-scheduler, kube-controller-manager and kubectl."""
    if platform.system() != "Linux":
        raise SandboxError(f"The sandbox runs on Linux only, and this is {platform.system()}. {_INSTEAD}")
    version = kubernetes_version()
    try:
        return ensure("etcd=3", f"kubernetes-server={version}", f"kubernetes-client={version}")
    except NoSuchPackage as error:
        raise SandboxError(f"{error} {_INSTEAD}") from error


class NoSuchPackage(SandboxError):
    """conda-forge has no such package, or none for this platform."""


def ensure(*packages: str) -> Path:
    """Installs packages (`name` or `name=version`) unless that was done before; returns their bin folder."""
    wanted = sorted(packages)
    label = re.sub(r"[^\w.]+", "-", wanted[-1])
    digest = hashlib.sha256(" ".join([platform.machine(), *wanted]).encode()).hexdigest()[:8]
    prefix = cache_dir() / f"{label}-{digest}"
    complete = prefix / ".complete"
    if not complete.exists():
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():
                    shutil.rmtree(prefix, ignore_errors=True)
                    _download(wanted, prefix, lock.fileno())
                    complete.touch()
        except OSError as error:
            raise SandboxError(f"Cannot install into {prefix.parent}: {error}") from error
    return prefix / "bin"


def _download(packages: list[str], prefix: Path, lock: int) -> None:
    names = ", ".join(packages)
    print(f"Downloading {names} from conda-forge, once.", file=sys.stderr)
    argv = [sys.executable, "-P", "-m", "trialyard.sandbox.download", str(prefix), *packages]
    # The download holds the lock too, in case it outlives us.
    result = subprocess.run(argv, stderr=subprocess.PIPE, text=True, errors="replace", pass_fds=[lock])
    cause = " ".join(result.stderr.split())
    if result.returncode == NOT_OFFERED:
        raise NoSuchPackage(
            f"conda-forge lacks a package for {platform.system()} {platform.machine()}. {cause}"
        )
    if result.returncode:
        raise SandboxError(f"Cannot download {names} from conda-forge: {cause}")
