"""The one trial function that both tuners run, and the clock readings that it writes down."""

import json
import os
import random
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

# One clock for all processes of a machine.
now = time.monotonic

VARIABLE = "BENCH_WORK"
PBT_INTERVAL = 2
ASHA_GRACE, ASHA_FACTOR = 2, 2


@dataclass(frozen=True)
class Work:
    trials: int
    steps: int
    step_seconds: float = 0
    at_once: int = 8
    rule: str | None = None
    """asha, pbt or none."""
    search: str = "random"
    """Or tpe."""
    ray_draws_ahead: bool = True
    """As it does by default. Otherwise it draws a trial when one has ended."""
    tied: bool = False
    """All scores are equal, so every decision is to go on."""
    gate: bool = True
    """No trial begins until `at_once` are there, which keeps start-up out of the steady state."""
    longest_seconds: float = 3600
    folder: str = ""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_environment(cls) -> "Work":
        return cls(**json.loads(os.environ[VARIABLE]))

    @property
    def rungs(self) -> list[int]:
        steps = (ASHA_GRACE * ASHA_FACTOR**level for level in range(self.steps.bit_length()))
        return [step for step in steps if step < self.steps]


@dataclass(frozen=True)
class State:
    """What a checkpoint holds."""

    author: str
    step: int = 0
    score: float = 0


@dataclass(frozen=True)
class Step:
    number: int
    began: float
    worked: float
    reported: float | None
    """None where the tuner ended the call inside `report`, as Ray does."""


@dataclass(frozen=True)
class Call:
    """One call of the trial function."""

    name: str
    pid: int
    exploited: bool
    began: float
    ended: float
    steps: list[Step]


Report = Callable[[dict[str, float], State], bool]


def train(work: Work, name: str, x: float, restored: State | None, report: Report) -> None:
    """`report` returns whether to stop."""
    began, state, steps = now(), restored or State(name), []
    exploited = state.author != name
    try:
        _arrive(work, x)
        deadline = now() + work.longest_seconds
        for number in range(state.step + 1, work.steps + 1):
            step = [number, now(), None, None]
            state = State(name, number, state.score + _gain(work, x, number))
            if work.step_seconds:
                time.sleep(work.step_seconds)
            step[2] = now()
            steps.append(step)
            stop = report({"score": state.score}, state)
            step[3] = now()
            if stop or step[3] > deadline:
                break
    finally:
        line = json.dumps([name, os.getpid(), exploited, began, now(), steps])
        with Path(work.folder, f"calls-{os.getpid()}").open("a") as calls:
            calls.write(line + "\n")


def _gain(work: Work, x: float, step: int) -> float:
    if work.tied:
        return 0
    if work.search == "tpe":
        # A peak to find, and noise, so that trials near the peak are still stopped now and then.
        return 1 - abs(x - 0.7) + random.Random(f"{x} {step}").gauss(0, 0.1)
    return x


def _arrive(work: Work, x: float) -> None:
    mark = Path(work.folder, f"arrived-{os.getpid()}")
    if mark.exists():
        return
    mark.write_text(repr(now()))
    if work.gate and len(arrivals(work)) <= work.at_once:
        while len(arrivals(work)) < work.at_once:
            time.sleep(0.01)
        # Real trials do not all report in the same instant.
        time.sleep(x % 1 * work.step_seconds)


def arrivals(work: Work) -> list[float]:
    """When each process first entered the trial function, in order."""
    return sorted(float(text) for path in Path(work.folder).glob("arrived-*") if (text := path.read_text()))


def read_calls(work: Work) -> list[Call]:
    lines = [line for path in Path(work.folder).glob("calls-*") for line in path.read_text().split("\n")[:-1]]
    calls = [Call(*head, [Step(*step) for step in steps]) for *head, steps in map(json.loads, lines)]
    return sorted(calls, key=lambda call: call.began)
