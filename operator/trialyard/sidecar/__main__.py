"""Reads until SIGTERM, which the kubelet sends once the program has exited, and then once more."""

import json
import signal
import sys

from trialyard.sidecar.source import Source

_POLL_SECONDS = 0.25

signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
source, last = Source(sys.argv[1], sys.argv[2], *json.loads(sys.argv[3])), False
while not last:
    last = signal.sigtimedwait({signal.SIGTERM}, _POLL_SECONDS) is not None
    for line in source.read(last):
        sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()
