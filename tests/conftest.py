import contextlib
import os
import signal

import pytest

from tests.harness import Cluster
from tests.harness.api import Api
from trialyard import sandbox

pytest.register_assert_rewrite("tests.faults")


def pytest_configure():
    # A shell's background job ignores SIGINT, and a command that a test interrupts would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The control planes then spend memory in place of CPU, which is what the suite runs short of.
    os.environ.setdefault("GOGC", "400")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory, pytestconfig):
    """One for each pytest process. Its pods run in the repository's root."""
    folder = tmp_path_factory.mktemp("sandbox")
    with contextlib.chdir(pytestconfig.rootpath):
        running = sandbox.up(folder, nodes=0, operator=False, scheduler_qps=1000, tied=True)
    yield running, Api(running)
    sandbox.down(folder)


@pytest.fixture
def cluster(control_plane, tmp_path_factory):
    """A fresh namespace, with no nodes and no operator."""
    cluster = Cluster(*control_plane, tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    cluster = getattr(item, "funcargs", {}).get("cluster")
    if report.failed and isinstance(cluster, Cluster):
        for number, operator in enumerate(cluster.operators):
            report.sections.append((f"log of operator {number}", operator.log()[-20_000:]))
    return report
