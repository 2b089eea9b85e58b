"""One kept-alive HTTP connection to the operator. Proxies in the environment are never used."""

from __future__ import annotations

import http.client
import json
import socket
import ssl
import time
from contextlib import suppress
from urllib.parse import urlsplit

from trialyard_sdk._environment import path_variable, variable
from trialyard_sdk._errors import TrialError
from trialyard_sdk._protocol import Json

_CONNECT_SECONDS = 3
# Longer than the operator's long poll.
_ANSWER_SECONDS = 40
_TOKEN_SECONDS = 60


class Unavailable(Exception):
    """Worth trying again."""


class _Closed(Unavailable):
    """The other end closed the connection."""


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status

    @property
    def superseded(self) -> bool:
        """The trial is no longer this process's."""
        return self.status in (403, 409)


class Connection:
    def __init__(self) -> None:
        self.url = variable("URL") or ""
        self._parts = urlsplit(self.url)
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise TrialError(f"TRIALYARD_URL must be an http or https address, not {self.url!r}")
        self._socket: socket.socket | None = None
        self._token = ""
        self._token_expires = 0.0

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    def post(self, path: str, body: bytes) -> Json:
        """Connects if need be."""
        if self.is_open:
            # The operator may have closed it while it was idle. Every request is safe to repeat.
            with suppress(_Closed):
                return self.ask(path, body, _ANSWER_SECONDS)
        try:
            self._socket = self._connect()
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(str(error)) from error
        return self.ask(path, body, _ANSWER_SECONDS)

    def ask(self, path: str, body: bytes, timeout: float) -> Json:
        """Uses the connection that is open."""
        try:
            status, data = self._exchange(path, body, timeout)
        except (ConnectionError, ssl.SSLError) as error:
            raise _Closed(str(error)) from error
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(str(error)) from error
        message = _object(data)
        if status == 200 and message is not None:
            return message
        text = str((message or {}).get("error") or data[:200].decode(errors="replace"))
        if status == 401:
            # The kubelet may have rotated the token since it was read.
            self._token_expires = 0.0
        if status in (200, 401, 408, 429) or status >= 500:
            raise Unavailable(f"{text} (HTTP {status})")
        raise Refused(status, text)

    def _exchange(self, path: str, body: bytes, timeout: float) -> tuple[int, bytes]:
        link, self._socket = self._socket, None
        assert link is not None
        try:
            head = (
                f"POST {self._parts.path.rstrip('/')}{path} HTTP/1.1\r\nHost: {self._parts.netloc}\r\n"
                f"Authorization: Bearer {self._read_token()}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            link.settimeout(timeout)
            # HTTPConnection.request sends the head and the body apart, which wakes the operator twice.
            link.sendall(head.encode() + body)
            response = http.client.HTTPResponse(link)
            response.begin()
            data = response.read()
            if not response.will_close:
                self._socket = link
        finally:
            if self._socket is None:
                link.close()
        return response.status, data

    def _connect(self) -> socket.socket:
        client: http.client.HTTPConnection
        if self._parts.scheme == "https":
            context = ssl.create_default_context(cafile=variable("CA_FILE"))
            client = http.client.HTTPSConnection(
                self._parts.netloc, timeout=_CONNECT_SECONDS, context=context
            )
        else:
            client = http.client.HTTPConnection(self._parts.netloc, timeout=_CONNECT_SECONDS)
        client.connect()  # This sets TCP_NODELAY.
        link: socket.socket = client.sock
        return link

    def _read_token(self) -> str:
        now = time.monotonic()
        if now >= self._token_expires:
            file = path_variable("TOKEN_FILE")
            self._token = file.read_text().strip() if file else ""
            self._token_expires = now + _TOKEN_SECONDS
        return self._token


def _object(data: bytes) -> Json | None:
    try:
        message = json.loads(data)
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


def backoff(failures: int) -> float:
    return min(1.0, 0.05 * float(2 ** min(failures, 5)))
