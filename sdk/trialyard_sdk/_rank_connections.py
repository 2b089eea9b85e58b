"""Rank 0's side of the link between a trial's processes: lines of JSON over TCP.

It sends each other rank the assignment, and for each report an order to save, if one is due, and a decision.
When training ends at a step that is not saved, they offer to save it, and wait until rank 0 releases them.
"""

from __future__ import annotations

import hmac
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from trialyard_sdk._connection import backoff
from trialyard_sdk._environment import all_in_one_pod, set_variable, variable, world_size
from trialyard_sdk._errors import StorageError, TrialError, warn
from trialyard_sdk._protocol import LARGEST_BODY, Json, encode

# As long as torch.distributed waits for a rank.
RANK_TIMEOUT_SECONDS = 1800.0
_NOTICE_SECONDS = 30.0
_ENDING_SECONDS = 2.0
_HELLO_SECONDS = 10.0
_LOOPBACK = "127.0.0.1"
# Left for child processes: Lightning's children find the first process by it.
_ADDRESS = "SDK_PEER_ADDRESS"


class JsonLines:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.socket = connection
        self._lines = connection.makefile("rb")

    def send(self, message: Json) -> None:
        with suppress(OSError):  # The reading side notices that the rank has gone.
            self.socket.sendall(encode(message) + b"\n")

    def receive(self) -> Json | None:
        """None once the rank has gone."""
        try:
            message = json.loads(self._lines.readline(LARGEST_BODY))
        except (OSError, ValueError, RecursionError):
            return None
        return message if isinstance(message, dict) else None

    def close_sending(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)


def release(connection: socket.socket) -> None:
    """Closes a forked child's copy, which would keep the parent's connection open after its death."""
    with suppress(OSError):
        os.close(connection.detach())


def rank_zero_address() -> tuple[str, int]:
    inherited = variable(_ADDRESS)
    if inherited:
        host, _, port = inherited.rpartition(":")
        return host, int(port)
    if not variable("PEER_PORT"):
        raise TrialError("the trial has several processes, but TRIALYARD_PEER_PORT is not set")
    return _LOOPBACK if all_in_one_pod() else os.environ["MASTER_ADDR"], int(variable("PEER_PORT") or 0)


def export_address(host: str, port: int) -> None:
    set_variable(_ADDRESS, f"{host}:{port}")


def _listen() -> socket.socket:
    set_variable(_ADDRESS, None)
    # A lone process listens too, since it may yet start others.
    host, port = rank_zero_address() if world_size() > 1 else (_LOOPBACK, 0)
    failures, deadline = 0, time.monotonic() + 2 * _NOTICE_SECONDS
    while True:
        try:
            family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            server = socket.create_server(address, family=family, backlog=1024)
        except OSError as error:
            # A new pod's name takes a moment to appear in DNS.
            if time.monotonic() > deadline:
                raise TrialError(f"cannot listen for the other ranks on {host}:{port}: {error}") from None
            time.sleep(backoff(failures))
            failures += 1
        else:
            export_address(host, server.getsockname()[1])
            return server


class ConnectedRank:
    def __init__(self, link: JsonLines) -> None:
        self.link = link
        self.saved = False
        self.gone = False
        self.failure: TrialError | None = None
        #: The step at which its training has ended, while it waits to save it.
        self.offer: float | None = None
        #: Known once it has ended.
        self.params_read: list[str] | None = None


class RankConnections:
    def __init__(self) -> None:
        if not variable("PEER_KEY"):
            set_variable("PEER_KEY", os.urandom(16).hex())
        self._key = (variable("PEER_KEY") or "").encode()
        self._changed = threading.Condition()
        self._assignment: Json | None = None
        self._closed = False
        self.joined: tuple[ConnectedRank, ...] = ()
        #: Those that got SIGTERM.
        self.leaving: frozenset[ConnectedRank] = frozenset()
        #: False once one has been let go while the others train on: no checkpoint could be complete.
        self.all_present = True
        self._server = _listen()
        threading.Thread(target=self._accept_forever, name="trialyard-ranks", daemon=True).start()

    @property
    def expected(self) -> int:
        return max(world_size() - 1, len(self.joined))

    def publish(self, assignment: Json) -> None:
        with self._changed:
            self._assignment = assignment
            self._changed.notify_all()

    def await_all(self) -> None:
        expected = self.expected
        if len(self.joined) < expected:
            self._wait(lambda: len(self.joined) >= expected, "call run or current")

    def order_save(self, step: float, name: str) -> None:
        for rank in self.joined:
            rank.saved, rank.failure = False, None
            rank.link.send({"step": step, "save": name})

    def await_saves(self) -> None:
        ranks = self.joined
        self._wait(lambda: all(rank.saved or rank.gone for rank in ranks), "call report at every step")
        for rank in ranks:
            if rank.failure or not rank.saved:
                raise rank.failure or TrialError("another of the trial's processes ended before it saved")

    @contextmanager
    def offers_to_save(self, step: float) -> Iterator[bool]:
        """Whether all other ranks have ended at `step`. They follow orders to save until the block ends."""
        ranks = self.joined
        with self._changed:
            self._changed.wait_for(
                lambda: all(rank.offer is not None for rank in ranks) or any(rank.gone for rank in ranks),
                _NOTICE_SECONDS,
            )
            offers = {rank: rank.offer for rank in ranks if rank.offer is not None}
            for rank in offers:
                rank.offer = None
            self._changed.notify_all()
        try:
            yield all(offers.get(rank) == step for rank in ranks)
        finally:
            for rank in offers:
                rank.link.send({"released": True})

    def send_decision(self, step: float, stop: bool, leaving: frozenset[ConnectedRank], more: Json) -> None:
        for rank in self.joined:
            rank.link.send({"step": step, "stop": stop or rank in leaving, **more})
        if leaving:
            self.all_present = False

    def close(self, wait_for_late: bool) -> None:
        """A rank that has yet to fetch the assignment would otherwise find nobody."""
        if wait_for_late:
            with self._changed:
                self._changed.wait_for(lambda: len(self.joined) >= self.expected, _NOTICE_SECONDS)
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for rank in self.joined:
            rank.link.close_sending()

    def params_read(self) -> set[str] | None:
        """By the other ranks. None if one of them does not end soon."""
        ranks = self.joined
        with self._changed:
            self._changed.wait_for(lambda: all(rank.gone for rank in ranks), _ENDING_SECONDS)
        if len(ranks) < self.expected or any(rank.params_read is None for rank in ranks):
            return None
        return {name for rank in ranks for name in rank.params_read or ()}

    def release(self) -> None:
        for connection in (self._server, *(rank.link.socket for rank in self.joined)):
            release(connection)

    def _wait(self, done: Callable[[], bool], duty: str) -> None:
        advice = f"each of the trial's {self.expected + 1} processes must {duty}"
        with self._changed:
            if not self._changed.wait_for(done, _NOTICE_SECONDS):
                warn(f"waiting for the other ranks: {advice}")
                if not self._changed.wait_for(done, RANK_TIMEOUT_SECONDS):
                    raise TrialError(f"gave up waiting for the other ranks: {advice}")

    def _accept_forever(self) -> None:
        while True:
            try:
                connection, _ = self._server.accept()
            except ConnectionError:
                continue
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(_HELLO_SECONDS)
        link = JsonLines(connection)
        key = str((link.receive() or {}).get("key", ""))
        if not hmac.compare_digest(key.encode(errors="replace"), self._key):
            connection.close()
            return
        connection.settimeout(None)
        rank = ConnectedRank(link)
        with self._changed:
            self._changed.wait_for(lambda: self._assignment is not None)
            link.send(self._assignment or {})
            self.joined += (rank,)
            self._changed.notify_all()
        while not rank.gone:
            self._note(rank, link.receive())

    def _note(self, rank: ConnectedRank, message: Json | None) -> None:
        with self._changed:
            if message is None:
                rank.gone = True
            elif message.get("leaving"):
                self.leaving |= {rank}
            elif message.get("saved"):
                rank.saved = True
                if message.get("error"):
                    kind = StorageError if message["reason"] == "StorageError" else TrialError
                    rank.failure = kind(message["error"])
            elif "read" in message:
                rank.params_read = message["read"]
            elif "offer" in message:
                rank.offer = message["offer"]
                self._changed.notify_all()
                # Rank 0 may never come, as when it waits in a collective for a rank that has raised.
                if not self._changed.wait_for(lambda: rank.offer is None or self._closed, _NOTICE_SECONDS):
                    rank.offer = None
                    rank.link.send({"released": True})
            self._changed.notify_all()
