"""The objects of a few kinds, kept up by watches: polling would cost more than all the rest of the test."""

import contextlib
import http.client
import json
import threading
from collections import defaultdict


class Watched:
    def __init__(self, api, kinds, on_event):
        self._api, self._on_event = api, on_event
        self._objects = defaultdict(dict)
        self._lock = threading.RLock()
        # By namespace, so that an event wakes only those whom it concerns.
        self._changed = defaultdict(lambda: threading.Condition(self._lock))
        self.closed = False
        for kind in kinds:
            version = api.request("GET", api.path(kind, None), limit=1)["metadata"]["resourceVersion"]
            threading.Thread(target=self._follow, args=(kind, version), daemon=True).start()

    def all(self, kind, namespace=None):
        with self._lock:
            return list(self._objects[kind, namespace].values())

    def get(self, kind, namespace, name):
        with self._lock:
            return self._objects[kind, namespace].get(name, {})

    def until(self, namespace, condition, timeout=120):
        """Returns the condition's last result."""
        with self._lock:
            return self._changed[namespace].wait_for(condition, timeout)

    def _follow(self, kind, version):
        path, query = self._api.path(kind, None), {"watch": "true", "allowWatchBookmarks": "true"}
        while not self.closed:
            with (
                contextlib.suppress(OSError, http.client.HTTPException),
                self._api.open("GET", path, resourceVersion=version, timeoutSeconds=30, **query) as events,
            ):
                for event in map(json.loads, events):
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK" and not self.closed:
                        self._take_in(kind, event["object"], event["type"] == "DELETED")

    def _take_in(self, kind, item, gone):
        self._on_event(kind, item, gone)
        namespace, name = item["metadata"].get("namespace"), item["metadata"]["name"]
        with self._lock:
            self._objects[kind, namespace][name] = item
            if gone:
                del self._objects[kind, namespace][name]
            self._changed[namespace].notify_all()
