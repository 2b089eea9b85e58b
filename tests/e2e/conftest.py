"""Each module installs the chart anew. It can override `values` and `helm_version`."""

import contextlib
import os

import pytest

from tests.e2e.cluster.tools import ClusterError, run
from tests.e2e.namespace import Namespace
from tests.e2e.release import CRDS, Release


@pytest.fixture(scope="session")
def own_cluster():
    """The tests install and remove what is cluster-wide, so they never take a cluster by accident."""
    if os.environ.get("E2E_CLUSTER") != "ready":
        pytest.exit("Run these tests with `make e2e`, which makes a cluster or takes E2E_KUBECONFIG.", 2)
    if run("kubectl", "get", "crd", *CRDS, "--ignore-not-found"):
        pytest.exit("This cluster has Trialyard's CRDs, which the tests would remove. Use another.", 2)
    yield
    run("kubectl", "delete", "crd", *CRDS, "--ignore-not-found")


@pytest.fixture(scope="session")
def home(own_cluster):
    namespace = Namespace.create("trialyard-e2e")
    yield namespace
    namespace.remove()


@pytest.fixture(scope="module")
def service_monitors(home):
    """A CRD for them that takes anything, unless the cluster has the real one."""
    name = "servicemonitors.monitoring.coreos.com"
    if home.kubectl("get", "crd", name, "--ignore-not-found"):
        yield
        return
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "scope": "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": anything}],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    home.apply({**kind, "metadata": {"name": name}, "spec": spec})
    home.kubectl("wait", "crd", name, "--for=condition=Established")
    yield
    home.kubectl("delete", "crd", name)


@pytest.fixture(scope="module")
def values():
    return {}


@pytest.fixture(scope="module")
def helm_version():
    return 4


@pytest.fixture(scope="module")
def release(home, values, helm_version):
    installed = Release(home, helm_version)
    try:
        installed.upgrade(**values)
    except ClusterError:
        print(home.kubectl("get", "pods,events"), installed.log())
        raise
    else:
        yield installed
    finally:
        installed.uninstall()


@pytest.fixture
def team(release):
    """A new restricted namespace. What is printed here is shown if the test fails."""
    namespace = Namespace.create("trialyard-team")
    yield namespace
    with contextlib.suppress(ClusterError):
        print(namespace.describe(), release.log()[-10_000:], sep="\n")
    namespace.kubectl("delete", "tuningjobs,trialgroups", "--all", "--wait=false")
    namespace.remove()
    release.check_health()
