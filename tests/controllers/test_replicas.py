"""Starting, configuring and electing the operator."""

import contextlib
import http.client
import json

from tests.controllers.jobs import Job, sdk, shell, trained
from tests.harness import wait_for
from trialyard import sandbox
from trialyard.sandbox.ports import LOOPBACK, Ports

BREAK_PLANNING = """
from trialyard.controllers import planning
planning._STUCK_AFTER = 0.5
planning.Planner._plan = None
"""


def test_the_standby_passes_reports_on_and_takes_over(cluster):
    cluster.add_nodes(1, cpu=2)
    elect = ["--leader-elect", "--lease-namespace", cluster.namespace]
    first = cluster.start_operator(args=elect)
    second = cluster.start_operator(args=elect)
    assert first.stop() == 0
    wait_for(lambda: second.metric("trialyard_leader") == 1)
    job = Job(cluster, sdk(cluster, seconds=0.2), maxSteps=5, maxTrials=12)
    first.start()
    job.until(lambda status: status["done"] >= 2)
    assert not any(name == "trialyard_trials" for name, _ in first.metrics())

    # Its pods keep its address, so after this their reports go through a standby.
    assert second.stop() == 0
    wait_for(lambda: first.metric("trialyard_leader") == 1)
    second.start()

    assert job.ended()["trials"]["succeeded"] == 12
    assert second.metric("trialyard_leader") == 0
    assert len(trained(cluster)) == 12 * 5
    assert len({step["pid"] for step in trained(cluster)}) == 2
    assert all(json.loads(line)["level"] for line in first.log().splitlines())

    cluster.patch("Lease", "trialyard", {"spec": {"holderIdentity": "another"}})
    assert first.process.wait(30) == 1
    assert "another replica holds the Lease" in first.log()


def test_a_bad_configuration_stops_a_start_but_not_a_reload(cluster, operator):
    cluster.add_nodes(1, simulated=True)
    operator.config_file.write_text("sizes: {tiny: {cpu: 3}}")
    wait_for(lambda: "reloaded" in operator.log())

    operator.config_file.write_text("pools: [{name: default, polcy: fifo}]")

    wait_for(lambda: "polcy" in operator.log())
    Job(cluster, shell(cluster, "true", bundles=[{"size": "tiny"}]), maxTrials=2).until_counts(
        running=1, pending=1
    )
    refused = cluster.trialyard("operator", "--config", operator.config_file, check=False)
    assert refused.returncode == 1
    assert "polcy" in refused.stderr


def test_a_missing_permission_is_named_in_one_line(cluster):
    refused = cluster.trialyard("operator", "--kubeconfig", cluster.user_kubeconfig(), check=False)

    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert "no permission to list nodes" in line


def test_a_missing_crd_is_named_in_one_line(cluster, tmp_path):
    # A cluster of its own, since the other tests need the CRD.
    bare = sandbox.up(tmp_path, nodes=0, operator=False, tied=True)
    try:
        elsewhere = ("--kubeconfig", bare.kubeconfig)
        cluster.kubectl(*elsewhere, "delete", "crd", "trialgroups.trialyard.dev")
        wait_for(lambda: "trialgroups" not in cluster.kubectl(*elsewhere, "api-resources").stdout)
        refused = cluster.trialyard("operator", *elsewhere, check=False)
    finally:
        sandbox.down(tmp_path)

    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert "the CRD trialgroups.trialyard.dev is missing" in line


def test_liveness_fails_when_planning_is_stuck(cluster):
    def health():
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status

    with contextlib.closing(Ports()) as ports:
        port = ports.reserve()
        operator = cluster.start_operator(args=["--health-port", port])
        assert health() == 200
        operator.kill()

        operator.start(prelude=BREAK_PLANNING)

        wait_for(lambda: health() == 500)
