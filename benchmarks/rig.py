"""What cases share: the run's options, a fresh sandbox, and a view of a process from outside."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tests.harness import Cluster, Operator
from tests.harness.api import Api
from trialyard import sandbox

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".venv-bench/bin"

T = TypeVar("T")


class BenchError(Exception):
    """A case cannot give a figure that could be trusted."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise BenchError(otherwise)


def tool(name: str) -> Path:
    require((TOOLS / name).exists(), f"{TOOLS / name} is missing; run `make install-bench`")
    return TOOLS / name


@dataclass(frozen=True)
class Options:
    quick: bool = False
    profile: Path | None = None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @contextlib.contextmanager
    def profiling(self, pid: int, name: str) -> Iterator[None]:
        if self.profile is None:
            yield
            return
        output = self.profile / f"{name}.folded"
        record = ["record", "--nonblocking", "--format=raw", f"--output={output}", f"--pid={pid}"]
        with subprocess.Popen([tool("py-spy"), *record], stdout=subprocess.DEVNULL) as spy:
            try:
                yield
            finally:
                spy.send_signal(signal.SIGINT)
        require(output.exists(), "py-spy recorded nothing; it needs the right to trace the operator")


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="trialyard-bench-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextlib.contextmanager
def fresh_cluster() -> Iterator[Cluster]:
    """A control plane with the scheduler's default rate limit, no nodes and no operator."""
    with scratch() as folder, contextlib.ExitStack() as stack:
        with contextlib.chdir(ROOT):
            running = sandbox.up(folder / "sandbox", nodes=0, operator=False, tied=True)
        stack.callback(sandbox.down, running.directory)
        cluster = Cluster(running, Api(running), folder)
        try:
            yield cluster
        except Exception as error:
            for operator in cluster.operators:
                error.add_note(f"The end of the operator's log:\n{operator.log()[-3000:]}")
            raise
        finally:
            for operator in cluster.operators:
                operator.close()


@contextlib.contextmanager
def operated(options: Options, cluster: Cluster, name: str, *flags: str) -> Iterator[Operator]:
    operator = cluster.start_operator(args=flags)
    with options.profiling(operator.pid, name):
        yield operator


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def forget_peak(pid: int) -> None:
    """The peak becomes what is resident now."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
