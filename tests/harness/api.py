"""Direct HTTP to a sandbox's API server, by kind."""

import http.client
import json
import select
import threading
from urllib.parse import urlencode

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status
        self.message = message


class Api:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._threads = threading.local()
        self._kinds = {}

    def open(self, method, path, body=None, headers=None, **query):
        """The response, unread, on a connection of its own: for logs and watches."""
        return self._send(self._sandbox.connect(timeout=120), method, path, body, headers, query)

    def request(self, method, path, body=None, headers=None, **query):
        if not hasattr(self._threads, "connection"):
            self._threads.connection = self._sandbox.connect(timeout=120)
        connection = self._threads.connection
        # An idle connection is readable only if the server has closed it.
        if connection.sock and _readable(connection.sock):
            connection.close()
        try:
            return json.load(self._send(connection, method, path, body, headers, query))
        except (OSError, http.client.HTTPException):
            connection.close()
            raise

    def _send(self, connection, method, path, body, headers, query):
        query = urlencode({key: value for key, value in query.items() if value is not None})
        connection.request(
            method,
            f"{path}?{query}" if query else path,
            None if body is None else json.dumps(body),
            {
                "Authorization": f"Bearer {self._sandbox.token}",
                "Content-Type": "application/json",
                **(headers or {}),
            },
        )
        response = connection.getresponse()
        if response.status < 300:
            return response
        text = response.read().decode(errors="replace")
        raise ApiError(response.status, json.loads(text)["message"] if text.startswith("{") else text)

    def is_namespaced(self, kind):
        return self._resource(kind)[2]

    def path(self, kind, namespace, name=None, subresource=None):
        prefix, plural, namespaced = self._resource(kind)
        scope = f"namespaces/{namespace}" if namespaced and namespace else None
        return "/".join(filter(None, [prefix, scope, plural, name, subresource]))

    def _resource(self, kind):
        if kind not in self._kinds:
            for root in ("/api", "/apis"):
                for group in self.request("GET", root, headers={"Accept": _DISCOVERY})["items"]:
                    preferred = group["versions"][0]
                    prefix = "/".join(
                        filter(None, [root, group["metadata"].get("name"), preferred["version"]])
                    )
                    for each in preferred.get("resources", []):
                        found = (prefix, each["resource"], each["scope"] == "Namespaced")
                        self._kinds.setdefault(each["responseKind"]["kind"], found)
        return self._kinds[kind]


def _readable(sock):
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    return bool(poller.poll(0))
