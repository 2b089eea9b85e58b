"""The end of a trial's own output, fit to be shown to others."""

import re

from trialyard.api.base import Json
from trialyard.api.times import epoch
from trialyard.cli.log_filters import OwnOutput
from trialyard.client.cluster import Cluster
from trialyard.kube.client import ApiError
from trialyard.kube.logs import stream_log
from trialyard.results.job import Job, Trial
from trialyard.results.text import visible

_MOST_LINES, _MOST_BYTES = 1000, 256 * 1024
# Colours, and what a progress bar has since drawn over.
_TERMINAL = re.compile(r"\x1b\[[0-9;]*[mKA]|^[^\n]*\r(?=[^\n])|\r", re.MULTILINE)


async def log_end(cluster: Cluster, job: Job, stored: Json) -> str:
    trial, kept = Trial.read(stored), bytearray()
    status, bundles = trial.status, stored["spec"]["bundles"]

    def write(data: bytes) -> None:
        kept.extend(data)
        del kept[: -2 * _MOST_BYTES]

    first = min(
        status.pods, key=lambda p: (bool(bundles[p.bundle].get("service")), p.bundle, p.index), default=None
    )
    if pod := first.name if first else status.log_pod:
        inherited = status.attempts and not status.pods_created
        own = OwnOutput(trial.name, epoch(status.attempts[-1].placed_at) if inherited else None)
        try:
            async for chunk in stream_log(
                cluster.api, cluster.namespace, pod, timestamps=True, tail=_MOST_LINES
            ):
                write(own.feed(chunk))
        except ApiError as error:
            # The pod has not started, or has just gone.
            if error.status not in (400, 404):
                raise
        write(own.finish())
    if not kept and not first:
        write((status.log_tail or "").encode())
    # Cut after redacting, so that no part of a secret is left.
    text = job.redactor.text(_TERMINAL.sub("", job.redactor.text(kept.decode(errors="replace"))))
    return visible("\n".join(text[-_MOST_BYTES:].split("\n")[-_MOST_LINES:]))
