"""The gap between trials that each get a fresh pod. `cold` runs this module again inside the cluster."""

import asyncio
import contextlib
import json
import subprocess
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import bare
from benchmarks.rig import ROOT, BenchError, Options, require, scratch
from benchmarks.table import KUBELETS, Row, Target
from tests.e2e.namespace import Namespace, job, template
from tests.e2e.release import Release
from tests.harness import wait_for
from trialyard.api.base import Json
from trialyard.kube.client import Api, connect
from trialyard.kube.kinds import POD, TUNING_JOB

AT_ONCE = 8
# The pod's status carries its own clock readings, so that neither side has to read a log for them.
_PROGRAM = (
    "read began _ </proc/uptime; sleep 1; echo score=1; read ended _ </proc/uptime;"
    'echo "$began $ended" >/dev/termination-log'
)


def cold(options: Options) -> list[Row]:
    """The gap between 1 s trials with a fresh pod each, on real kubelets."""
    with scratch() as folder:
        result = folder / "figures.json"
        inside = [sys.executable, "-m", __name__, result, str(options.size(0, 1)), options.profile or ""]
        cluster = [sys.executable, "-m", "tests.e2e.cluster", "--"]
        subprocess.run([*cluster, *inside], cwd=ROOT, stdout=sys.stderr)
        require(result.exists(), "the run on real kubelets failed")
        gaps, start_ups = json.loads(result.read_text())
    case, baseline = f"gap between 1 s trials in fresh pods, {AT_ONCE} at a time", "a bare client"
    return [
        Row(case, KUBELETS, "s", *gaps, baseline, Target(1.1)),
        Row("fresh pods: start-up", KUBELETS, "s", *start_ups, baseline),
    ]


@dataclass(frozen=True)
class Turn:
    submitted: float
    pods: list[Json]

    def _times(self, position: int) -> list[float]:
        ends = (pod["status"]["containerStatuses"][0]["state"]["terminated"] for pod in self.pods)
        return sorted(float(end["message"].split()[position]) for end in ends)

    @property
    def start_up(self) -> float:
        return self._times(0)[AT_ONCE - 1] - self.submitted

    @property
    def gaps(self) -> list[float]:
        """The nth program to end makes room for the (n + AT_ONCE)th to begin."""
        return [began - ended for ended, began in zip(self._times(1), self._times(0)[AT_ONCE:], strict=False)]


def _uptime() -> float:
    return float(Path("/proc/uptime").read_text().split()[0])


@contextlib.asynccontextmanager
async def _endings(namespace: str) -> AsyncIterator[tuple[Api, asyncio.Queue[Json]]]:
    queue, seen = asyncio.Queue[Json](), set()

    def note(pod: Json) -> None:
        if pod["status"]["phase"] in ("Succeeded", "Failed") and pod["metadata"]["uid"] not in seen:
            seen.add(pod["metadata"]["uid"])
            queue.put_nowait(pod)

    async with connect() as api, bare.watching(api, namespace, note):
        yield api, queue


async def _succeeded(endings: asyncio.Queue[Json]) -> Json:
    pod = await endings.get()
    require(pod["status"]["phase"] == "Succeeded", f"a pod failed: {pod['status']}")
    return pod


async def _operator_turn(namespace: str, name: str, trials: int) -> Turn:
    async with _endings(namespace) as (api, endings):
        submitted = _uptime()
        manifest = job(name, template(_PROGRAM), maxTrials=trials, parallelism=AT_ONCE)
        await api.create(TUNING_JOB, namespace, manifest)
        return Turn(submitted, [await _succeeded(endings) for _ in range(trials)])


async def _bare_turn(namespace: str, pods: list[Json]) -> Turn:
    async with _endings(namespace) as (api, endings), asyncio.TaskGroup() as requests:
        turn, remaining = Turn(_uptime(), []), iter(pods[AT_ONCE:])
        await bare.create_all(api, namespace, pods[:AT_ONCE])
        for _ in pods:
            turn.pods.append(await _succeeded(endings))
            if pod := next(remaining, None):
                requests.create_task(api.create(POD, namespace, pod))
            requests.create_task(api.delete(POD, namespace, turn.pods[-1]["metadata"]["name"]))
        return turn


def _operator_pid() -> int:
    """Only the cluster's own processes are visible here."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if b"--leader-elect" in (words := path.read_bytes().split(b"\0")) and b"operator" in words:
                return int(path.parent.name)
    raise BenchError("--profile cannot see the operator's process from outside this cluster")


def _inside(options: Options, result: Path) -> None:
    release = Release(Namespace.create("trialyard"), helm_version=4)
    release.upgrade(replicas=1)
    team, ours, floor = Namespace.create("bench"), [], []
    for turn in range(1, options.size(2, 1) + 1):
        with options.profiling(_operator_pid() if options.profile else 0, f"cold-{turn}"):
            ours.append(asyncio.run(_operator_turn(team.name, f"cold-{turn}", options.size(48, 16))))
        team.kubectl("delete", "tuningjob", f"cold-{turn}")
        wait_for(lambda: not team.list("pods"))
        floor.append(asyncio.run(_bare_turn(team.name, [bare.copy_of(pod) for pod in ours[-1].pods])))
        wait_for(lambda: not team.list("pods"))
    gaps = [median(gap for turn in turns for gap in turn.gaps) for turns in (ours, floor)]
    start_ups = [median(turn.start_up for turn in turns) for turns in (ours, floor)]
    result.write_text(json.dumps([gaps, start_ups]))


if __name__ == "__main__":
    figures, quick, profile = sys.argv[1:]
    _inside(Options(quick == "1", Path(profile) if profile else None), Path(figures))
