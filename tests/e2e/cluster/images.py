"""The images that the tests run, built with buildah where there is no Docker and no registry."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.e2e.cluster.tools import RELEASED, ROOT, run, say, unpack_release
from trialyard.sandbox.binaries import cache_dir

OPERATOR = "trialyard:0.2.0"
RELEASED_OPERATOR = f"trialyard:{RELEASED}"
EXAMPLES = "trialyard-examples:0.2.0"
SHELL = "busybox:1.37"
PYTHON = "python:3.11-slim"
PAUSE = "trialyard-pause:0.2.0"

# Each Dockerfile, and what it copies.
DOCKERFILES = {
    OPERATOR: ("Dockerfile", "requirements/image.txt", "pyproject.toml", "operator", "sdk/trialyard_sdk"),
    EXAMPLES: ("examples/Dockerfile", "requirements/examples.txt", "sdk/trialyard_sdk", "examples"),
}

_BASE = "localhost/trialyard-base:1"  # Raise the tag after changing what it holds.
_CACHE = cache_dir() / "images"
_BUILDAH = ("buildah", "--root", _CACHE / "storage", "--runroot", _CACHE / "run")
_BUILD = (*_BUILDAH, "build", "--isolation=chroot", "--pull-never", "--format=docker")

# Debian's static programs stand in for the two public images.
_FROM_ONE_PROGRAM = {
    SHELL: ("busybox", 'RUN ["/bin/busybox", "--install", "/bin"]\nRUN mkdir -m 1777 /tmp\nCMD ["sh"]'),
    PAUSE: ("catatonit", 'USER 65535\nENTRYPOINT ["/bin/catatonit", "-P"]'),
}


def full_name(image):
    """The name under which a container runtime looks for a short one."""
    return f"docker.io/library/{image}"


def build_archives(folder):
    """Puts an archive of each image into the folder, and builds only those whose sources changed."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = set(_CACHE.glob("*.tar"))
        _ensure_base()
        with ThreadPoolExecutor() as pool:
            builds = [
                pool.submit(_from_release),
                pool.submit(_from_base),
                *(pool.submit(_from_dockerfile, each) for each in DOCKERFILES),
            ]
            archives = [*map(_from_one_program, _FROM_ONE_PROGRAM), *(build.result() for build in builds)]
        for stale in before - set(archives):
            stale.unlink()
        if before - set(archives):
            _forget_old_layers()
        return [Path(shutil.copy(archive, folder)) for archive in archives]


def _ensure_base():
    if _BASE in run(*_BUILDAH, "images", "--format={{.Name}}:{{.Tag}}").split():
        return
    say("Making a Debian base image with Python, once")
    with tempfile.TemporaryDirectory() as scratch:
        run(
            "mmdebstrap",
            "--variant=essential",
            "--include=python3-venv,python-is-python3,libstdc++6",
            "--dpkgopt=force-unsafe-io",
            "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/locale/*",
            "bookworm",
            f"{scratch}/root.tar",
        )
        Path(scratch, "Dockerfile").write_text("FROM scratch\nADD root.tar /\n")
        run(*_BUILD, "--tag", _BASE, scratch)


def _from_dockerfile(image):
    sources = [ROOT / name for name in DOCKERFILES[image]]
    files = [path for source in sources for path in [source, *sorted(source.rglob("*"))] if path.is_file()]
    digest = hashlib.sha256(_BASE.encode())
    for path in files:
        if "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(ROOT)) + b"\0" + path.read_bytes())
    return _archive(image, digest.hexdigest(), *_build_options(), "--file", sources[0], ROOT)


def _from_release():
    with tempfile.TemporaryDirectory() as folder:
        digest = hashlib.sha256(_BASE.encode()).hexdigest()
        return _archive(RELEASED_OPERATOR, digest, *_build_options(), unpack_release(folder))


def _from_base():
    """Debian with Python and nothing else stands in for the public image."""
    with tempfile.TemporaryDirectory() as context:
        Path(context, "Dockerfile").write_text(f'FROM {_BASE}\nCMD ["python"]\n')
        return _archive(PYTHON, hashlib.sha256(_BASE.encode()).hexdigest(), context)


def _build_options():
    return "--layers", "--build-arg", f"BASE={_BASE}", *_pip_settings()


def _pip_settings():
    """Lets pip, during the build only, use the certificates and the index that it uses outside."""
    bundle = os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")
    settings = "[global]\ncert = /etc/pip-ca.crt\n"
    if index := os.environ.get("PIP_INDEX_URL"):
        settings += f"index-url = {index}\n"
    with tempfile.NamedTemporaryFile("w", dir=_CACHE, delete=False) as file:
        file.write(settings)
    config = Path(file.name).replace(_CACHE / "pip.conf")
    return f"--volume={bundle}:/etc/pip-ca.crt:ro", f"--volume={config}:/etc/pip.conf:ro"


def _from_one_program(image):
    program, rest = _FROM_ONE_PROGRAM[image]
    dockerfile = f"FROM scratch\nCOPY {program} /bin/\nENV PATH=/bin\n{rest}\n"
    with tempfile.TemporaryDirectory() as context:
        shutil.copy(shutil.which(program), context)
        Path(context, "Dockerfile").write_text(dockerfile)
        return _archive(image, hashlib.sha256(dockerfile.encode()).hexdigest(), context)


def _archive(image, digest, *build_options):
    archive = _CACHE / f"{image.replace(':', '-')}-{digest[:12]}.tar"
    if not archive.exists():
        say(f"Building {image}")
        name, partial = full_name(image), archive.with_suffix(".partial")
        run(*_BUILD, "--tag", name, *build_options)
        partial.unlink(missing_ok=True)
        run(*_BUILDAH, "push", name, f"docker-archive:{partial}:{name}")
        partial.rename(archive)
    return archive


def _forget_old_layers():
    """Each rebuild leaves untagged layers. Those of the last week stay, for they are the build's cache."""
    for image in run(*_BUILDAH, "images", "--quiet", "--filter=dangling=true", "--filter=until=168h").split():
        run(*_BUILDAH, "rmi", image)
