"""What storing a decision costs with no operator in the way."""

import asyncio
import json
from dataclasses import replace
from statistics import median

from benchmarks.programs.trial import Work, now
from benchmarks.rig import fresh_cluster
from benchmarks.tuners import submit
from tests.harness import Cluster
from trialyard.generate.crds import crds
from trialyard.kube.client import connect
from trialyard.kube.kinds import TRIAL_GROUP
from trialyard.kube.statuses import Handle, write_status

_PLAIN_GROUP = "bare.example"
_PLAIN = replace(TRIAL_GROUP, api_version=f"{_PLAIN_GROUP}/v1")
# Decisions come one by one, and so find the server idle.
_PAUSE = 0.02


def bare_writes(work: Work, count: int) -> list[float]:
    """Median milliseconds to write the status of one of its trials: as it is, and to the plainest kind."""
    with fresh_cluster() as cluster:
        cluster.add_nodes(1, cpu=1)
        operator = cluster.start_operator()
        # Half its steps, for a history as long as at the later decisions.
        one = replace(work, trials=1, at_once=1, steps=work.steps // 2, folder=str(cluster.dir))
        submit(cluster, one).ended()
        operator.kill()
        _install_plain_kind(cluster)
        return asyncio.run(_writes(cluster, count))


def _install_plain_kind(cluster: Cluster) -> None:
    [crd] = (each for each in crds() if each["spec"]["names"]["kind"] == TRIAL_GROUP.name)
    name, anything = f"{_PLAIN.plural}.{_PLAIN_GROUP}", {"x-kubernetes-preserve-unknown-fields": True}
    crd["metadata"]["name"], crd["spec"]["group"] = name, _PLAIN_GROUP
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", **anything}
    cluster.kubectl("create", "-f", "-", input=json.dumps(crd))
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{name}")


async def _writes(cluster: Cluster, count: int) -> list[float]:
    group = cluster.list("TrialGroup")[0]
    async with connect(cluster.kubeconfig) as api:
        copy = {"apiVersion": _PLAIN.api_version, "kind": _PLAIN.name, "metadata": {"name": "plain"}}
        copy = await api.create(_PLAIN, cluster.namespace, copy | {"spec": group["spec"]})
        # The server tracks no managers for an object whose list of them was reset.
        copy["metadata"]["managedFields"] = [{}]
        copy = await api.replace(_PLAIN, cluster.namespace, copy)
        handles = [Handle.of(TRIAL_GROUP, group), Handle.of(_PLAIN, copy)]
        taken: list[list[float]] = [[], []]
        for step in range(count):
            for handle, times in zip(handles, taken, strict=True):
                await asyncio.sleep(_PAUSE)
                began = now()
                await write_status(api, handle, group["status"] | {"step": step})
                times.append(1000 * (now() - began))
    return [median(times) for times in taken]
