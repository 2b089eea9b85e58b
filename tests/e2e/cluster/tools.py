"""Running the programs that a cluster is made with."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
# The commit of the last release, which the tests upgrade from.
RELEASED = "eb16647"


class ClusterError(Exception):
    """The cluster or one of its images could not be made."""


def say(message):
    print(f"[{time.strftime('%H:%M:%S')}] {message}", file=sys.stderr, flush=True)


def run(*command, **options):
    """Returns the command's output, which is shown only if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode:
        raise ClusterError(f"{' '.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def succeeds(*command):
    try:
        run(*command)
    except (ClusterError, FileNotFoundError):
        return False
    return True


def unpack_release(folder):
    run("git", "-C", ROOT, "archive", f"--output={folder}/release.tar", RELEASED)
    run("tar", "--extract", f"--file={folder}/release.tar", f"--directory={folder}")
    return Path(folder)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        raise ClusterError(f"Not installed: {', '.join(missing)}. On Debian, run .ci/packages as root.")
