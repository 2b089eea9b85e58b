"""One trial's own output, from the log of a pod that may have run others too."""

import re
from collections.abc import Callable

from trialyard.api.base import Json
from trialyard.api.names import SDK_MARKER
from trialyard.api.times import epoch
from trialyard.client.cluster import Cluster
from trialyard.kube.client import ApiError
from trialyard.kube.logs import stream_log
from trialyard.results.job import Trial

_TURN = re.compile(rb"trialyard-sdk: (?:begin|end) (\S+)(?: attempt \d+)?\r?\n")
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) ")
_LONGEST_HELD = 64 * 1024


def first_pod(stored: Json) -> str | None:
    """Of a TrialGroup that has pods: rank 0's."""
    pods, bundles = Trial.read(stored, whole=False).status.pods, stored["spec"]["bundles"]
    first = min(pods, key=lambda p: (bool(bundles[p.bundle].get("service")), p.bundle, p.index), default=None)
    return first.name if first else None


async def copy_output(
    cluster: Cluster,
    trial: Trial,
    pod: str,
    write: Callable[[bytes], None],
    *,
    follow: bool = False,
    tail: int | None = None,
) -> bool:
    """False where the pod has not started, or is gone."""
    status = trial.status
    inherited = status.attempts and not status.pods_created
    own = OwnOutput(trial.name, epoch(status.attempts[-1].placed_at) if inherited else None)
    try:
        async for chunk in stream_log(
            cluster.api,
            cluster.namespace,
            pod,
            follow=follow,
            timestamps=True,
            tail=tail,
            allow_silence=not tail,
        ):
            write(own.feed(chunk))
    except ApiError as error:
        if error.status not in (400, 404):
            raise
        return False
    finally:
        write(own.finish())
    return True


class OwnOutput:
    """Reads a log that has timestamps. A warm pod's holds many trials, between the SDK's marks.

    Before the first mark, a line is the trial's if it was written after `since`.
    """

    def __init__(self, trial: str, since: float | None) -> None:
        self._trial = trial.encode()
        self._since = since
        self._own: bool | None = None if since else True
        self._partial = b""
        self._mid_line = False

    def feed(self, chunk: bytes) -> bytes:
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        kept = b"".join(self._take(line + b"\n") for line in lines)
        return kept + self.finish() if len(self._partial) > _LONGEST_HELD else kept

    def finish(self) -> bytes:
        rest, self._partial = self._partial, b""
        return self._take(rest) if rest else b""

    def _take(self, line: bytes) -> bytes:
        stamp = None if self._mid_line else _STAMP.match(line)
        self._mid_line = not line.endswith(b"\n")
        if stamp:
            line = line[stamp.end() :]
            if self._own is None and epoch(stamp[1].decode()) >= (self._since or 0):
                self._own = True
        mark = _TURN.search(line)
        if not mark:
            return line if self._own and not line.startswith(SDK_MARKER.encode()) else b""
        # A mark follows on the same line where the program's last one was not ended.
        before = line[: mark.start()] + b"\n" if self._own and mark.start() else b""
        # What follows its closing mark is still the trial's, such as a traceback, until another begins.
        self._own = mark[1] == self._trial
        return before
