import json
import string

import pytest

from tests.e2e.cluster.tools import ROOT, require
from tests.e2e.namespace import group, job, template
from tests.e2e.prometheus import scraping
from tests.harness import wait_for

SEAT = "example.com/trialyard-e2e-seat"
GPU = "nvidia.com/gpu"


@pytest.fixture(scope="module")
def values(service_monitors):
    pool = {"name": "default", "preemption": True, "reclaimGracePeriod": "5s"}
    return {"pools": [pool], "serviceMonitor": {"enabled": True}}


@pytest.fixture
def two_seats(home):
    """Something scarce whatever the cluster's size, and a GPU to count if the cluster has none."""
    nodes = home.list("nodes")
    node = "node/" + next(each for each in nodes if not each["spec"].get("taints"))["metadata"]["name"]
    added = {SEAT: "2"} if any(GPU in each["status"]["capacity"] for each in nodes) else {SEAT: "2", GPU: "1"}
    home.patch(node, {"status": {"capacity": added, "allocatable": added}}, "--subresource=status")
    yield
    gone = dict.fromkeys(added)
    home.patch(node, {"status": {"capacity": gone, "allocatable": gone}}, "--subresource=status")


def dashboards():
    return [json.loads(path.read_text()) for path in sorted(ROOT.glob("monitoring/dashboards/*.json"))]


def queries(board):
    """Each query, by its panel's title and its legend."""
    return {
        (panel["title"], target.get("legendFormat")): target["expr"]
        for panel in board["panels"]
        for target in panel.get("targets", [])
    }


def seated_job(name, script, **fields):
    return job(name, template(script, bundles=[{"cpu": "50m", "resources": {SEAT: 1}}]), **fields)


def test_prometheus_answers_every_dashboard_query_and_agrees_with_kubectl(release, team, two_seats, tmp_path):
    require("prometheus")
    cluster_board, job_board = dashboards()
    variables = {"namespace": team.name, "tuningjob": "long", "pool": "default", "__rate_interval": "10s"}
    variables["__range"] = "1h"
    endless = 'n=0; while n=$((n + 1)); do echo "step=$n score=1"; sleep 0.5; done'

    def counts(name):
        return team.status(f"tuningjob/{name}").get("trials", {})

    with scraping(release, tmp_path) as prometheus:
        team.apply(seated_job("short", "echo score=1", maxTrials=4))
        team.wait("tuningjob/short", phase="Succeeded")
        asha = {"scheduler": {"asha": {"graceSteps": 1, "reductionFactor": 2}}, "maxSteps": 4096}
        team.apply(seated_job("long", endless, maxTrials=5, **asha))
        wait_for(lambda: counts("long").get("running") == 2, what="both seats to be taken")
        team.apply(seated_job("late", endless, maxTrials=3))
        wait_for(lambda: counts("late").get("running") == 1, what="a preemption")

        def agree():
            shown = queries(cluster_board)
            scraped = prometheus.now(shown["Pending", None]) + prometheus.now(shown["Running", None])
            stored = [counts("long")[phase] + counts("late")[phase] for phase in ("pending", "running")]
            pods = sum(pod["status"]["phase"] == "Running" for pod in team.list("pods"))
            return scraped == stored == [6, pods] == [6, 2]

        wait_for(agree, what="Prometheus, the statuses and the pods to agree on 6 pending and 2 running")
        assert prometheus.now("sum(trialyard_leader)") == [1]
        assert prometheus.now("count(count by (pod) (trialyard_trials))") == [1]

        everything = [*queries(cluster_board).values(), *queries(job_board).values()]
        filled = [string.Template(query).substitute(variables) for query in everything if "DCGM" not in query]
        wait_for(lambda: any(prometheus.now("trialyard_preemptions_total")), what="the preemption's count")
        assert [query for query in filled if not prometheus.so_far(query)] == []
        for variable in [*cluster_board["templating"]["list"], *job_board["templating"]["list"]]:
            if variable["type"] == "query":
                series, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
                match = {"match[]": string.Template(series).substitute(variables)}
                assert variables[label] in prometheus.ask(f"label/{label}/values", **match)

        # The cluster's CPUs are mostly free while trials wait for a seat, and no node has three seats.
        team.apply(group("huge", template("true", bundles=[{"resources": {SEAT: 3}}])))
        expected = {"TrialyardTrialsWaitBesideFreeRoom", "TrialyardTrialsNeverFit"}
        wait_for(
            lambda: (
                {alert["labels"]["alertname"] for alert in prometheus.ask("alerts")["alerts"]} == expected
            ),
            what="the alerts to see the real series",
        )

        team.kubectl("delete", "tuningjob", "long")
        wait_for(lambda: not prometheus.now('{tuningjob="long"}'), what="the deleted job's series to go")
