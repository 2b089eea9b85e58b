"""Exports a job once, or until it has ended."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from trialyard.client.errors import TrialyardError
from trialyard.client.reading import Source
from trialyard.kube.client import ApiError
from trialyard.results.runs import Runs, runs_of

_POLL_SECONDS = 3.0


class Away(TrialyardError):
    """A later try may work."""


class Destination(Protocol):
    where: str

    def write(self, runs: Runs) -> int:
        """Adds what is not there yet, whatever became of earlier calls. Returns how many runs changed."""


def export(
    source: Source, destinations: Sequence[Destination], watch: bool, say: Callable[[str], None]
) -> tuple[Runs, list[int]]:
    """Returns the runs, and how many writes each destination took."""
    found = source.read()
    for note in found.notes:
        say(note)
    runs, over, lost = runs_of(found), found.job.ended, None
    written = [0] * len(destinations)
    said: list[str] = []
    while True:
        problems = []
        for number, destination in enumerate(destinations):
            try:
                written[number] += destination.write(runs)
            except Away as error:
                problems.append(str(error))
        if problems and not watch:
            raise TrialyardError(f"{problems[0]}. Export again later, or with --watch: nothing is lost")
        if not problems and (over or not watch):
            if lost:
                raise lost
            return runs, written
        time.sleep(_POLL_SECONDS)
        try:
            if not over:
                found = source.read()
                runs, over = runs_of(found).after(runs), found.job.ended
        except TrialyardError as error:
            cause = error.__cause__
            if isinstance(cause, ApiError) and (cause.status in (0, 429) or cause.status >= 500):
                problems.append(str(error))
            else:
                # What was read of it is still to be delivered.
                over, lost = True, error
        for problem in problems:
            if problem not in said:
                say(f"{problem}; trying again")
        said = problems
