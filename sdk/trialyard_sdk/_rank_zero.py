"""Rank 0's session: it takes trials from the operator, and says how each ended."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from trialyard_sdk._checkpoints import CheckpointCleaner
from trialyard_sdk._connection import Connection, Refused, Unavailable, backoff
from trialyard_sdk._environment import export, path_variable, seconds_variable
from trialyard_sdk._errors import SKIPPED, StorageError, TrialError, warn
from trialyard_sdk._output import Output
from trialyard_sdk._protocol import Json, next_request, read_assignment, with_reports
from trialyard_sdk._rank_connections import RankConnections
from trialyard_sdk._report_sender import ReportSender
from trialyard_sdk._reuse import ReuseCheck
from trialyard_sdk._sigterm import Terminated, Termination
from trialyard_sdk._store import store_from_variables
from trialyard_sdk._trial import Trial
from trialyard_sdk._turn import Turn

_CONNECT_SECONDS = 60.0
# After SIGTERM: less than the 30 s that the kubelet and torchrun allow by default.
_SHUTDOWN_SECONDS = 20.0
_LONGEST_MESSAGE = 1000


class RankZero:
    def __init__(self) -> None:
        self._connection = Connection()
        self._termination = Termination()
        self._sender = ReportSender()
        self._store = store_from_variables()
        self._cleaner = CheckpointCleaner(self._store)
        self._output = Output()
        with self._termination.interruptible():
            self._ranks = RankConnections()
        self._message: Json = {}
        self._turn: Turn | None = None
        self._params_read: set[str] = set()
        self._answered = False

    @property
    def interrupted(self) -> bool:
        return self._turn.interrupted if self._turn else self._termination.requested

    def first(self, train: Callable[[Trial], object] | None) -> bool:
        self._reuse = ReuseCheck(train)
        timeout = seconds_variable("CONNECT_SECONDS", _CONNECT_SECONDS)
        with self._termination.interruptible():
            # Not yet known to be reusable, so it must get the trial that its variables name.
            assigned = self._ask(False, None, timeout)
        if not assigned:
            self._ranks.publish(self._message)
        return assigned

    def trial(self, defaults: Mapping[str, Any] | None) -> Trial:
        given = read_assignment(self._message, path_variable("STORAGE_DIR"))
        assignment = self._store.locate(given)
        self._turn = Turn(
            assignment, self._sender, self._store, self._ranks, self._cleaner, self._termination
        )
        export(assignment)
        trial = Trial(assignment, self._turn, defaults)
        self._params_read, self._turn.restores = trial._params.names_read, trial._restores
        log_file = None
        try:
            self._store.open(given, rank_zero=True)
            log_file = assignment.log_file
        finally:
            self._output.begin(assignment.trial, assignment.attempt, log_file)
        # Only now, or another rank would fail on the missing checkpoint first, for a reason of its own.
        self._ranks.publish(self._message)
        return trial

    def finish(self, error: TrialError | None, reusable: bool) -> bool:
        """Ends the turn and takes the next in one request. False if there is none."""
        turn = self._turn
        if turn is None:
            return False
        # Read once: a SIGTERM from here on finds the trial's work done.
        interrupted = turn.interrupted
        self._ranks.close(wait_for_late=not (interrupted or (error and error.reason != SKIPPED)))
        if turn.delivery.buffer.left_out:
            warn(f"{turn.delivery.buffer.left_out} reports were left out while the operator was away")
        if turn.last_save_due and not (error or interrupted):
            warn("the last reported step has no checkpoint; for one, leave the loop right after its report")
        params = turn.assignment.params
        failed = error is not None and error.reason != SKIPPED
        reusable = reusable and not (failed or interrupted or self._ranks.expected)
        if reusable and (obstacle := self._reuse.obstacle(params, self._params_read)):
            warn(f"this process takes no further trial: {obstacle}")
            reusable = False
        ending = {
            **turn.assignment.identity,
            "error": None if error is None or interrupted else _error_fields(error),
            "interrupted": interrupted,
            "logTail": self._output.end(turn.assignment.trial),
        }
        if not isinstance(error, StorageError):
            self._store.close()
        if turn.late_checkpoint:
            ending["checkpoint"] = turn.late_checkpoint
        if not (error or interrupted) and (unread := self._unread(params)) is not None:
            ending["unread"] = unread
        self._answered = False
        try:
            with self._termination.interruptible():
                finished = with_reports(ending, self._sender.close(turn.delivery, math.inf))
                return self._ask(reusable, finished, math.inf) and reusable
        except Terminated:
            if not self._answered:
                # The request above may not have arrived. This one is answered at once.
                finished = with_reports(ending, self._sender.close(turn.delivery, _SHUTDOWN_SECONDS))
                self._ask(False, finished, _SHUTDOWN_SECONDS)
            return False

    def close(self) -> None:
        self._output.close()
        self._termination.uninstall()

    def release(self) -> None:
        self._termination.uninstall()
        self._ranks.release()

    def _unread(self, params: Collection[str]) -> list[str] | None:
        """None if that is not known: the program may have its parameters from elsewhere."""
        read = set(self._params_read)
        if not read.issuperset(params):
            by_others = self._ranks.params_read()
            if by_others is None or self._reuse.reads_params_variable():
                return None
            read |= by_others
        return sorted(set(params) - read) if read else None

    def _ask(self, reusable: bool, finished: bytes | None, timeout: float) -> bool:
        message = self._post(next_request(reusable, finished), timeout)
        self._answered = True
        while message.get("action") == "wait" and (reusable or finished is None):
            message = self._post(next_request(reusable, None), math.inf)
        self._message = message
        return message.get("action") == "train"

    def _post(self, body: bytes, timeout: float) -> Json:
        url, failures, deadline = self._connection.url, 0, time.monotonic() + timeout
        while True:
            try:
                return self._connection.post("/v1/next", body)
            except Refused as refusal:
                raise TrialError(f"the operator at {url} refused this process: {refusal}") from None
            except Unavailable as error:
                problem = f"cannot reach the operator at {url}: {error}"
            if time.monotonic() >= deadline:
                raise TrialError(f"{problem}. Check that it runs, and that no NetworkPolicy is in the way")
            if not failures:
                warn(f"{problem}; trying again")
            time.sleep(backoff(failures))
            failures += 1


def _error_fields(error: TrialError) -> Json:
    # A file name that is not UTF-8 leaves lone surrogates in a message, which JSON readers refuse.
    message = str(error)[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    return {"reason": error.reason, "message": message}
