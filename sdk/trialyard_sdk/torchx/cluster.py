"""The few Kubernetes calls that the scheduler makes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import kubernetes

from trialyard_sdk._protocol import Json
from trialyard_sdk.torchx.manifest import GROUP, LAUNCHED_BY, TRIAL_GROUP, TUNING_JOB, VERSION

# The client's versions that go with TorchX carry no types.
client: Any = kubernetes.client
config: Any = kubernetes.config

_PLURALS = {TRIAL_GROUP: "trialgroups", TUNING_JOB: "tuningjobs"}
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class ClusterError(RuntimeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def _servers_message() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        try:
            message = json.loads(error.body)["message"]
        except (KeyError, TypeError, ValueError):
            message = (
                f"{error.reason}: are Trialyard's CRDs installed?" if error.status == 404 else str(error)
            )
        raise ClusterError(error.status, message) from None


class Cluster:
    """The kubeconfig's current context, or the pod's own cluster."""

    def __init__(self) -> None:
        try:
            config.load_kube_config()
            self.namespace: str = config.list_kube_config_contexts()[1]["context"].get("namespace", "default")
        except config.ConfigException:
            if not _POD_NAMESPACE.exists():
                raise
            config.load_incluster_config()
            self.namespace = _POD_NAMESPACE.read_text().strip()
        self._objects = client.CustomObjectsApi()
        self._core = client.CoreV1Api()

    def create(self, namespace: str, manifest: Json) -> None:
        plural = _PLURALS[manifest["kind"]]
        with _servers_message():
            self._objects.create_namespaced_custom_object(
                GROUP, VERSION, namespace, plural, manifest, field_validation="Strict"
            )

    def find(self, namespace: str, name: str) -> Json | None:
        for plural in _PLURALS.values():
            try:
                with _servers_message():
                    found: Json = self._objects.get_namespaced_custom_object(
                        GROUP, VERSION, namespace, plural, name
                    )
                return found
            except ClusterError as error:
                if error.status != 404:
                    raise
        return None

    def launched(self, namespace: str) -> list[Json]:
        with _servers_message():
            return [
                item
                for plural in _PLURALS.values()
                for item in self._objects.list_namespaced_custom_object(
                    GROUP, VERSION, namespace, plural, label_selector="=".join(LAUNCHED_BY)
                )["items"]
            ]

    def patch(self, manifest: Json, changes: Json) -> None:
        metadata, plural = manifest["metadata"], _PLURALS[manifest["kind"]]
        with _servers_message():
            self._objects.patch_namespaced_custom_object(
                GROUP, VERSION, metadata["namespace"], plural, metadata["name"], changes
            )

    def pods(self, namespace: str, trial: str, bundle: str) -> list[Json]:
        selector = f"{GROUP}/trial={trial},{GROUP}/bundle={bundle}"
        with _servers_message():
            response = self._core.list_namespaced_pod(
                namespace, label_selector=selector, _preload_content=False
            )
        pods: list[Json] = json.loads(response.data)["items"]
        return pods

    def log(self, namespace: str, pod: str, follow: bool) -> Iterator[str]:
        """Lines that start with their timestamp."""
        with _servers_message():
            response = self._core.read_namespaced_pod_log(
                pod, namespace, container="trial", follow=follow, timestamps=True, _preload_content=False
            )
        try:
            for line in response:
                yield line.decode(errors="replace")
        finally:
            response.close()
