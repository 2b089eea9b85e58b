"""Helm's revisions and the CRDs. These replace the CRDs, so they have a control plane of their own."""

import asyncio
import json
import shutil
import subprocess

import pytest
import yaml

from charts.generate import CHART
from tests.controllers.jobs import Job, shell
from tests.e2e.cluster.tools import unpack_release
from tests.harness import Cluster, wait_for
from tests.harness.api import Api
from trialyard import sandbox
from trialyard.generate.crds import crds
from trialyard.kube import crds as upgrading
from trialyard.kube.client import connect
from trialyard.sandbox.binaries import ensure

JOBS = "tuningjobs.trialyard.dev"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandbox")
    running = sandbox.up(folder, nodes=0, operator=False, tied=True)
    yield Cluster(running, Api(running), tmp_path_factory.mktemp("cluster"))
    sandbox.down(folder)


@pytest.fixture(params=[3, 4], ids=["helm-3", "helm-4"])
def helm(request, cluster):
    """Starts from a cluster with no CRDs."""
    program, namespaces = ensure(f"kubernetes-helm={request.param}") / "helm", set()

    def run(verb, *arguments, namespace=cluster.namespace):
        namespaces.add(namespace)
        place = (f"--kubeconfig={cluster.kubeconfig}", f"--namespace={namespace}")
        done = subprocess.run(
            [program, verb, "trialyard", *arguments, *place], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    cluster.kubectl("delete", "crd", "--all")
    yield run
    for namespace in set(namespaces):
        run("uninstall", namespace=namespace)
    cluster.delete("Secret", "trialyard-tls")


@pytest.fixture
def start_operator(cluster, monkeypatch):
    """What the chart's operator does to the CRDs when it starts."""

    async def upgrade(own):
        async with connect(cluster.account_kubeconfig("trialyard")) as api:
            await upgrading.upgrade_crds(api, own)

    def start(own=None):
        assert "--upgrade-crds" in json.dumps(cluster.get("Deployment", "trialyard"))
        asyncio.run(upgrade(own or crds()))

    monkeypatch.setattr(upgrading, "_SETTLE_SECONDS", 0)
    return start


def spec_fields(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]


def test_a_second_release_installs_and_a_rollback_strips_nothing(cluster, helm, start_operator, tmp_path):
    helm("install", CHART)
    other = cluster.new_namespace()
    helm("install", CHART, namespace=other)
    binding = cluster.get("ClusterRoleBinding", f"trialyard-{other}")
    assert binding["subjects"][0]["namespace"] == other

    later, later_crds = shutil.copytree(CHART, tmp_path / "trialyard"), crds()
    spec_fields(later_crds[0])["newer"] = {"type": "string"}
    (later / "files/crds/tuningjobs.yaml").write_text(yaml.safe_dump(later_crds[0]))
    helm("upgrade", later)
    start_operator(later_crds)
    Job(cluster, shell(cluster, "true"), maxTrials=1)
    patch = ("patch", "tuningjob/job", "--type=merge", '--patch={"spec": {"newer": "kept"}}')
    wait_for(lambda: "kept" in cluster.kubectl(*patch, "--output=json").stdout)

    helm("rollback", "1")
    start_operator()

    assert "newer" in spec_fields(cluster.get("CustomResourceDefinition", JOBS))
    assert cluster.get("TuningJob", "job")["spec"]["newer"] == "kept"


def test_an_upgrade_from_the_release_renews_the_crds_and_keeps_jobs_and_certificate(
    cluster, helm, start_operator, tmp_path
):
    helm("install", unpack_release(tmp_path) / "charts/trialyard", "--set=tls.enabled=true")
    cluster.kubectl("wait", "crd", "--all", "--for=condition=Established")
    Job(cluster, shell(cluster, "true"), maxTrials=1)
    uid, secret = cluster.get("TuningJob", "job")["metadata"]["uid"], cluster.get("Secret", "trialyard-tls")
    # However little the schema has changed since, this CRD lacks a field, and has one that is now unknown.
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties"
    changes = [{"op": "move", "from": f"{path}/done", "path": f"{path}/former"}]
    cluster.kubectl("patch", "crd", JOBS, "--type=json", f"--patch={json.dumps(changes)}")

    helm("upgrade", CHART, "--reuse-values")
    start_operator()

    assert cluster.get("TuningJob", "job")["metadata"]["uid"] == uid
    assert cluster.get("Secret", "trialyard-tls")["data"] == secret["data"]
    for crd in crds():
        stored = cluster.get("CustomResourceDefinition", crd["metadata"]["name"])
        assert set(upgrading._fields(upgrading._schema(stored))) >= set(
            upgrading._fields(upgrading._schema(crd))
        )
    assert (
        "former"
        in upgrading._schema(cluster.get("CustomResourceDefinition", JOBS))["properties"]["status"][
            "properties"
        ]
    )
