import dataclasses

import pytest

from tests.controllers.jobs import Job, shell
from tests.kube.stand_in import in_loop
from trialyard.kube.client import ApiError, connect
from trialyard.kube.kinds import TUNING_JOB
from trialyard.kube.statuses import Handle, write_status


def read(cluster):
    return Handle.of(TUNING_JOB, cluster.get("TuningJob", "job"))


@in_loop
async def test_only_another_writers_status_is_a_conflict(cluster):
    job = Job(cluster, shell(cluster, "true"), maxTrials=9)
    async with connect(cluster.kubeconfig) as former, connect(cluster.kubeconfig) as api:
        assert await write_status(former, read(cluster), {"done": 1})
        handle = read(cluster)

        job.patch(maxTrials=10)
        await api.patch(TUNING_JOB, cluster.namespace, "job", {"metadata": {"annotations": {"a": "b"}}})
        assert await write_status(api, handle, {"done": 2})

        # The answer to this one never reaches the handle.
        await write_status(api, dataclasses.replace(handle), {"done": 3})
        assert await write_status(api, handle, {"done": 4})
        assert job.status["done"] == 4

        assert await write_status(former, read(cluster), {"done": 8})
        with pytest.raises(ApiError) as raised:
            await write_status(api, handle, {"done": 5})
        assert job.status["done"] == raised.value.stored["status"]["done"] == 8

        cluster.delete("TuningJob", "job")
        assert not await write_status(api, handle, {"done": 6})
        Job(cluster, shell(cluster, "true"), maxTrials=9)
        assert not await write_status(api, handle, {"done": 6})
