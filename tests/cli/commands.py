"""Runs the command line: in this process, which saves a second of imports, or on a terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
from pathlib import Path

from click.testing import CliRunner

from tests.harness import wait_for
from trialyard.cli import main


def trialyard(*args, code=0, **options):
    result = CliRunner().invoke(main.trialyard, list(map(str, args)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def one_line_failure(*args):
    result = trialyard(*args, code=1)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


class Terminal:
    """A command on an 80-column terminal."""

    def __init__(self, *args, **env):
        self._screen, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 80, 0, 0))
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "trialyard", *map(str, args)],
            env=inherited | {"TERM": "xterm"} | env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        self._theirs = theirs
        self._shown = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)
        os.close(self._theirs)

    @property
    def raw(self):
        while select.select([self._screen], [], [], 0)[0]:
            self._shown += os.read(self._screen, 1 << 16)
        return self._shown.decode(errors="replace")

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[mhl]|\r", "", re.sub(r"\x1b\[\d*[AK]", "\n", self.raw))

    def wait(self):
        wait_for(lambda: self.raw is not None and self.process.poll() is not None, what="the command to end")
        return self.process.returncode


def as_user(home, python):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"PATH": f"{Path(python).parent}:{env['PATH']}", "TMPDIR": str(home.parent / "tmp")}
    return {"cwd": home, "env": env | {"STARTED_IN": str(home)}}
