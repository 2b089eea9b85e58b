"""The provisioner behind the default StorageClass: each claim is a folder."""

import asyncio
import logging
import shutil

from trialyard.api.base import Json
from trialyard.kube.client import ApiError
from trialyard.kube.kinds import CLAIM, VOLUME
from trialyard.kube.watch import Watch
from trialyard.sandbox.layout import Layout
from trialyard.sandbox.objects import PROVISIONER
from trialyard.sandbox.retries import RetryingApi

logger = logging.getLogger(__name__)


class Provisioner:
    def __init__(self, client: RetryingApi, layout: Layout, tasks: asyncio.TaskGroup) -> None:
        self._client = client
        self._layout = layout
        self._tasks = tasks
        # By the namespace and name of its claim.
        self._volumes: dict[tuple[str, str], str] = {}

    async def run(self) -> None:
        await Watch(self._client.api, CLAIM, self._on_claim, self._on_claim_gone).run()

    def _on_claim(self, claim: Json) -> None:
        metadata = claim["metadata"]
        # The volume controller writes this once it has found no existing volume for the claim.
        asked = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") == PROVISIONER
        if asked and (key := (metadata["namespace"], metadata["name"])) not in self._volumes:
            self._volumes[key] = f"pvc-{metadata['uid']}"
            self._tasks.create_task(self._provision(claim, self._volumes[key]))

    def _on_claim_gone(self, namespace: str, name: str) -> None:
        if volume := self._volumes.pop((namespace, name), None):
            # Not in a task: a new claim of this name must find the folder gone.
            shutil.rmtree(self._layout.volume(namespace, name), ignore_errors=True)
            self._tasks.create_task(self._client.attempt("DELETE", VOLUME.path(None, volume)))

    async def _provision(self, claim: Json, name: str) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        folder = self._layout.volume(metadata["namespace"], metadata["name"])
        volume = {
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}},
            "spec": {
                "accessModes": spec["accessModes"],
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "storageClassName": spec["storageClassName"],
                "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
                "hostPath": {"path": str(folder)},
            },
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            await self._client.request("POST", VOLUME.path(None), volume)
        except (OSError, ApiError) as error:
            logger.warning("No volume in %s: %s", folder, error)
