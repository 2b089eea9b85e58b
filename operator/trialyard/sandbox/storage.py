"""The provisioner behind the default StorageClass: each claim is a folder."""

import asyncio
import logging
import shutil

from trialyard.api.base import Json
from trialyard.sandbox.client import Client, Refused, path_of
from trialyard.sandbox.layout import Layout
from trialyard.sandbox.objects import PROVISIONER

logger = logging.getLogger(__name__)


class Provisioner:
    def __init__(self, client: Client, layout: Layout, tasks: asyncio.TaskGroup) -> None:
        self._client = client
        self._layout = layout
        self._tasks = tasks
        self._provisioned: set[str] = set()

    async def run(self) -> None:
        await self._client.follow("persistentvolumeclaims", self._on_claim, self._on_claim_gone)

    def _on_claim(self, claim: Json) -> None:
        metadata = claim["metadata"]
        # The volume controller writes this once it has found no existing volume for the claim.
        asked = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") == PROVISIONER
        if asked and metadata["uid"] not in self._provisioned:
            self._provisioned.add(metadata["uid"])
            self._tasks.create_task(self._provision(claim))

    def _on_claim_gone(self, claim: Json) -> None:
        metadata = claim["metadata"]
        if metadata["uid"] in self._provisioned:
            self._provisioned.remove(metadata["uid"])
            # Not in a task: a new claim of this name must find the folder gone.
            shutil.rmtree(self._layout.volume(metadata["namespace"], metadata["name"]), ignore_errors=True)
            self._tasks.create_task(
                self._client.delete(path_of("persistentvolumes", None, _volume_name(claim)), {})
            )

    async def _provision(self, claim: Json) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        folder = self._layout.volume(metadata["namespace"], metadata["name"])
        volume = {
            "metadata": {
                "name": _volume_name(claim),
                "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER},
            },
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
            await self._client.create(path_of("persistentvolumes", None), volume)
        except (OSError, Refused) as error:
            logger.warning(
                "No volume for the claim %s/%s: %s", metadata["namespace"], metadata["name"], error
            )


def _volume_name(claim: Json) -> str:
    return f"pvc-{claim['metadata']['uid']}"
