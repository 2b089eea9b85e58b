"""Programs that would hurt their neighbours: `python -m benchmarks.programs.hostile KIND SECONDS MARK`."""

import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

BYTES_A_SECOND, REPORTS_A_SECOND, PATTERN_LINES_A_SECOND = 10_000_000, 10_000, 200
_TICKS_A_SECOND = 100
_SPAN = 900
# Its automaton has 2^900 states, so RE2 falls back to its slowest engine on random text.
PATTERN = rf"[ab]*a[ab]{{{_SPAN}}} score=(?P<value>\d+)"


def paced(seconds: float, per_second: int) -> Iterator[range]:
    """Consecutive numbers from 1, a tick's worth at a time."""
    began, batch = time.monotonic(), per_second // _TICKS_A_SECOND
    for tick in range(round(seconds * _TICKS_A_SECOND)):
        time.sleep(max(0, began + tick / _TICKS_A_SECOND - time.monotonic()))
        yield range(tick * batch + 1, (tick + 1) * batch + 1)


def output(seconds: float) -> None:
    line = "loading a shard of the training data ".ljust(99, ".") + "\n"
    for lines in paced(seconds, BYTES_A_SECOND // len(line)):
        sys.stdout.write(line * len(lines))
    print("score=1")


def endless_line(seconds: float) -> None:
    for characters in paced(seconds, BYTES_A_SECOND):
        sys.stdout.write("x" * len(characters))
    print("\nscore=1")


def log_reports(seconds: float) -> None:
    for steps in paced(seconds, REPORTS_A_SECOND):
        sys.stdout.write("".join(f"step={step} score={step}\n" for step in steps))


def sdk_reports(seconds: float) -> None:
    import trialyard_sdk  # Importing it turns log reading off.

    trial = trialyard_sdk.current()
    for steps in paced(seconds, REPORTS_A_SECOND):
        for step in steps:
            trial.report({"score": step})


def pattern(seconds: float) -> None:
    rng = random.Random(0)
    lines = ["a".join("".join(rng.choices("ab", k=size)) for size in (3000, _SPAN)) for _ in range(100)]
    for numbers in paced(seconds, PATTERN_LINES_A_SECOND):
        sys.stdout.write("".join(f"{lines[number % len(lines)]} score={number}\n" for number in numbers))


PROGRAMS = {each.__name__: each for each in (output, endless_line, log_reports, sdk_reports, pattern)}

if __name__ == "__main__":
    kind, duration, mark = sys.argv[1:]
    Path(mark).touch()
    PROGRAMS[kind](float(duration))
