"""One kept-alive HTTP connection to the operator. Proxies in the environment are never used."""

from __future__ import annotations

import http.client
import json
import ssl
import time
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
        self._http: http.client.HTTPConnection | None = None
        self._token = ""
        self._token_expires = 0.0

    def post(self, path: str, body: bytes) -> Json:
        try:
            status, data = self._exchange_on_live_connection(path, body)
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(str(error) or type(error).__name__) from error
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

    def _exchange_on_live_connection(self, path: str, body: bytes) -> tuple[int, bytes]:
        if self._http is not None:
            try:
                return self._exchange(self._http, path, body)
            except (ConnectionError, ssl.SSLError, http.client.NotConnected):
                pass  # It was closed while idle. Every request is safe to repeat.
        return self._exchange(self._connect(), path, body)

    def _exchange(self, link: http.client.HTTPConnection, path: str, body: bytes) -> tuple[int, bytes]:
        self._http = None
        try:
            headers = {"Authorization": f"Bearer {self._read_token()}", "Content-Type": "application/json"}
            link.request("POST", self._parts.path.rstrip("/") + path, body, headers)
            response = link.getresponse()
            data = response.read()
        except BaseException:
            link.close()
            raise
        if not response.will_close:
            self._http = link
        return response.status, data

    def _connect(self) -> http.client.HTTPConnection:
        link: http.client.HTTPConnection
        if self._parts.scheme == "https":
            context = ssl.create_default_context(cafile=variable("CA_FILE"))
            link = http.client.HTTPSConnection(self._parts.netloc, timeout=_CONNECT_SECONDS, context=context)
        else:
            link = http.client.HTTPConnection(self._parts.netloc, timeout=_CONNECT_SECONDS)
        link.connect()  # This sets TCP_NODELAY.
        link.sock.settimeout(_ANSWER_SECONDS)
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
