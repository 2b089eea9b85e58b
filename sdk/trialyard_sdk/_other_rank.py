"""A rank other than 0. It does as rank 0 says, so all agree on the step even with no operator there."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from trialyard_sdk._connection import backoff
from trialyard_sdk._environment import export, path_variable, variable
from trialyard_sdk._errors import TrialError, describe
from trialyard_sdk._protocol import Json, read_assignment
from trialyard_sdk._rank_connections import (
    RANK_TIMEOUT_SECONDS,
    JsonLines,
    export_address,
    rank_zero_address,
    release,
)
from trialyard_sdk._sigterm import Termination
from trialyard_sdk._store import store_from_variables
from trialyard_sdk._trial import Save, Trial

_CONNECT_SECONDS = 5


def _connect(host: str, port: int) -> JsonLines:
    failures, deadline = 0, time.monotonic() + RANK_TIMEOUT_SECONDS
    while True:
        try:
            connection = socket.create_connection((host, port), _CONNECT_SECONDS)
        except OSError as error:
            if time.monotonic() > deadline:
                raise TrialError(f"cannot reach rank 0 at {host}:{port}: {error}") from None
            time.sleep(backoff(failures) / 4)
            failures += 1
        else:
            connection.settimeout(None)
            return JsonLines(connection)


class OtherRank:
    """Both the session and the reporter of its one trial."""

    def __init__(self) -> None:
        self._termination = Termination()
        self._store = store_from_variables()
        self._stopped = self._told_interrupted = False
        #: The last reported step, if rank 0 wants it saved should training end there.
        self._unsaved_step: float | None = None
        #: A message about the next report, which came while this process waited to save.
        self._early: Json | None = None
        self._params_read: set[str] = set()
        host, port = rank_zero_address()
        export_address(host, port)
        with self._termination.interruptible():
            self._link = _connect(host, port)
            self._link.send({"key": variable("PEER_KEY") or ""})
            message = self._link.receive()
            self._termination.on_request = lambda: self._link.send({"leaving": True})
        if message is None:
            raise TrialError(f"rank 0 at {host}:{port} ended, or belongs to another trial")
        assigned = message.get("action") == "train"
        self._assignment = read_assignment(message, path_variable("STORAGE_DIR")) if assigned else None

    @property
    def interrupted(self) -> bool:
        return self._told_interrupted or self._termination.requested

    def first(self, train: Callable[[Trial], object] | None) -> bool:
        return self._assignment is not None

    def trial(self, defaults: Mapping[str, Any] | None) -> Trial:
        assert self._assignment is not None
        assignment = self._store.locate(self._assignment)
        export(assignment)
        self._store.open(self._assignment, rank_zero=False)
        trial = Trial(assignment, self, defaults)
        self._params_read = trial._params.names_read
        return trial

    def finish(self, error: TrialError | None, reusable: bool) -> bool:
        params = self._assignment.params if self._assignment else {}
        self._link.send({"read": [name for name in params if name in self._params_read]})
        self._link.close_sending()
        self._store.close()
        return False

    def close(self) -> None:
        self._termination.uninstall()

    def release(self) -> None:
        self._termination.uninstall()
        release(self._link.socket)

    def should_stop(self) -> bool:
        return self._stopped

    def report(self, step: float, metrics: dict[str, float], save: Save | None) -> None:
        self._unsaved_step = None
        while not self._stopped:
            message, self._early = self._early or self._link.receive(), None
            if message is None:
                if not self._termination.requested:
                    raise TrialError(f"rank 0 ended before it reported step {step}")
                self._stopped = True
            elif "released" in message:
                continue
            elif message["step"] != step:
                raise TrialError(
                    f"this process reports step {step} where rank 0 reports {message['step']}: "
                    "all of a trial's processes must make the same reports"
                )
            elif "save" in message:
                self._save(message["save"], save)
            else:
                self._stopped, self._told_interrupted = message["stop"], message["interrupted"]
                self._unsaved_step = step if message["unsaved"] else None
                return

    def save_last(self, save: Save, *, own_loop: bool) -> None:
        step, self._unsaved_step = self._unsaved_step, None
        if step is None:
            return
        self._link.send({"offer": step})
        while (message := self._link.receive()) and "released" not in message:
            if "save" not in message or message["step"] != step:
                self._early = message
                return
            with suppress(Exception):  # Rank 0 hears of it, and says what follows.
                self._save(message["save"], save)

    def _save(self, name: str, save: Save | None) -> None:
        assert self._assignment is not None and self._assignment.checkpoint_dir is not None
        try:
            self._store.follow(self._assignment.checkpoint_dir, name, save)
        except Exception as error:
            failure = describe(error)
            self._link.send({"saved": True, "error": str(failure), "reason": failure.reason})
            raise
        self._link.send({"saved": True})
