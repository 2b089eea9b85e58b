"""A client that only creates and watches pods: the API server's own floor."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Iterable

from trialyard.api.base import Json
from trialyard.api.names import GROUP
from trialyard.kube.client import Api
from trialyard.kube.kinds import POD
from trialyard.kube.watch import Watch

_CREATORS = 32
_PATIENCE = 900


def copy_of(pod: Json) -> Json:
    """The operator's pod as it was before scheduling, under labels that the operator does not know."""
    metadata = {key: pod["metadata"][key] for key in ("labels", "annotations")}
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    manifest = {"metadata": {**metadata, "name": f"bare-{pod['metadata']['name']}"}, "spec": spec}
    return json.loads(json.dumps(manifest).replace(f'"{GROUP}/', '"bare.example/'))


async def create_all(api: Api, namespace: str, pods: Iterable[Json]) -> None:
    remaining = iter(pods)

    async def create() -> None:
        for pod in remaining:
            await api.create(POD, namespace, pod)

    await asyncio.gather(*(create() for _ in range(_CREATORS)))


@contextlib.asynccontextmanager
async def watching(
    api: Api, namespace: str, on_pod: Callable[[Json], object], metadata_only: bool = False
) -> AsyncIterator[None]:
    """Tells of the namespace's pods once they are bound."""
    watch = Watch(
        api, POD, on_pod, lambda *_: None, [namespace], fields="spec.nodeName!=", metadata_only=metadata_only
    )
    async with asyncio.timeout(_PATIENCE), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(watch.run())
        await watch.synced.wait()
        yield
        running.cancel()
