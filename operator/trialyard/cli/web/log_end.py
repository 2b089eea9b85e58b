"""The end of a trial's own output, fit to be shown to others."""

import re

from trialyard.api.base import Json
from trialyard.client.cluster import Cluster
from trialyard.client.pod_log import copy_output, first_pod
from trialyard.results.job import Job, Trial
from trialyard.results.text import visible

_MOST_LINES, _MOST_BYTES = 1000, 256 * 1024
# Colours, and what a progress bar has since drawn over.
_TERMINAL = re.compile(r"\x1b\[[0-9;]*[mKA]|^[^\n]*\r(?=[^\n])|\r", re.MULTILINE)


async def log_end(cluster: Cluster, job: Job, stored: Json) -> str:
    trial, kept = Trial.read(stored), bytearray()

    def write(data: bytes) -> None:
        kept.extend(data)
        del kept[: -2 * _MOST_BYTES]

    running = first_pod(stored)
    if pod := running or trial.status.log_pod:
        await copy_output(cluster, trial, pod, write, tail=_MOST_LINES)
    if not (kept or running):
        write((trial.status.log_tail or "").encode())
    # Cut after redacting, so that no part of a secret is left.
    text = job.redactor.text(_TERMINAL.sub("", job.redactor.text(kept.decode(errors="replace"))))
    return visible("\n".join(text[-_MOST_BYTES:].split("\n")[-_MOST_LINES:]))
