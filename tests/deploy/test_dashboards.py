"""The dashboards' queries on a real Prometheus, which is filled with the metrics of six simulated hours."""

import json
import shutil
import string
import subprocess
from collections import defaultdict

import pytest
from prometheus_client.parser import text_string_to_metric_families

from charts.generate import ROOT
from tests.e2e.prometheus import started
from tests.model.metered import Metered
from tests.model.test_silence_and_timeouts import Hanging
from tests.model.week import TEAMS, Week
from trialyard.controllers.metric_samples import samples
from trialyard.metrics import Metrics
from trialyard.sharing.occupancy import Occupancy

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Debian's prometheus package")

HOURS = 6
VARIABLES = {"namespace": "hung", "tuningjob": "job", "pool": "default", "__rate_interval": "1h"}
# These need nodes. The end-to-end test gives them data.
ELSEWHERE = {"CPU", "Memory", "GPU slots"}


class Hung(Metered, Hanging):
    pass


class Scraped(Week):
    """Scraped each minute, as is a DCGM exporter with and without honor_labels."""

    def __init__(self):
        super().__init__(seed=0, seconds=HOURS * 3600, longest_round=600)
        self.hung = Hung(gpu=4, namespace="hung", totals=self.totals, maxTrials=1)
        self.hung.report_every(1)
        self.hung.wait(100)
        self.series, self.metrics, self.scraped_at = defaultdict(list), Metrics(), self.hung.now

    def pass_time(self, seconds):
        jobs = {job.namespace: job.job for job in (*self.current(), self.hung)}
        occupancy = Occupancy(shares=dict.fromkeys(jobs, ("default", 0.1)))
        self.metrics.sample = lambda: samples(jobs, occupancy, self.totals, self.scraped_at)
        for job in self.current():
            while job.starts:
                waited, free_for = job.starts.pop()
                self.metrics.trial_wait.labels("default", job.namespace).observe(waited)
                self.metrics.refill.observe(free_for or 0)
        while self.scraped_at + 60 < self.now + seconds:
            self.scraped_at += 60
            for family in text_string_to_metric_families(self.metrics.render().decode()):
                for sample in family.samples:
                    self.add(sample.name, sample.value, {"pod": "operator"} | sample.labels)
                    if sample.name == "trialyard_gpu_pod_info":
                        self.add_dcgm(sample.labels["namespace"], sample.labels["pod"])
        super().pass_time(seconds)

    def add_dcgm(self, namespace, pod):
        if namespace == "hung":
            exporter = {"namespace": "gpu-operator", "pod": "dcgm", "exported_namespace": namespace}
            for gpu, percent in enumerate((0, 0, 10, 10)):
                self.add("DCGM_FI_DEV_GPU_UTIL", percent, exporter | {"exported_pod": pod, "gpu": gpu})
        elif namespace == "speech":
            self.add("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 0.5, {"namespace": namespace, "pod": pod})
        else:
            self.add("DCGM_FI_DEV_GPU_UTIL", 90, {"namespace": namespace, "pod": pod})
            self.add("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 0.7, {"namespace": namespace, "pod": pod})

    def add(self, name, value, labels):
        series = name + "{" + ",".join(f'{key}="{each}"' for key, each in labels.items()) + "}"
        self.series[series].append(f"{series} {value} {self.scraped_at:.0f}\n")


def test_every_panel_gets_an_answer_and_the_teams_panels_the_right_one(tmp_path):
    day = Scraped().run()
    (tmp_path / "metrics").write_text(
        "".join(line for each in day.series.values() for line in each) + "# EOF\n"
    )
    fill = [
        "promtool",
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "-q",
        tmp_path / "metrics",
        tmp_path / "data",
    ]
    subprocess.run(fill, check=True)
    variables = VARIABLES | {"__range": f"{HOURS + 1}h"}
    queries = [
        (panel["title"], string.Template(target["expr"]).safe_substitute(variables))
        for path in sorted(ROOT.glob("monitoring/dashboards/*.json"))
        for panel in json.loads(path.read_text())["panels"]
        for target in panel.get("targets", [])
    ]

    with started({}, tmp_path) as prometheus:

        def ask(query):
            period = {"start": day.scraped_at - HOURS * 3600, "end": day.scraped_at, "step": 600}
            return prometheus.ask("query_range", query=query, **period)["result"]

        def last_by_team(title):
            answer = ask(next(query for name, query in queries if name == title))
            return {each["metric"]["namespace"]: float(each["values"][-1][1]) for each in answer}

        # The hung job has no trial that waits.
        assert {title for title, query in queries if not ask(query)} == ELSEWHERE | {"Why trials wait"}
        hours = last_by_team("GPU hours")
        for team in TEAMS:
            assert hours[team] == pytest.approx(day.gpu_seconds(team) / 3600, rel=0.03)
        busy = dict.fromkeys(TEAMS, 0.9) | {"speech": 0.5, "hung": 0.05}
        assert last_by_team("How busy the GPUs are") == pytest.approx(busy)
        assert last_by_team("Silent trials")["hung"] == 1
        assert last_by_team("Wait time by team").keys() >= TEAMS.keys()
        assert ask("max(trialyard_silent_gpus)")[0]["values"][-1][1] == "4"


def test_the_alerts_pass_their_tests():
    subprocess.run(["promtool", "test", "rules", ROOT / "monitoring/alerts_test.yaml"], check=True)


def test_a_finished_jobs_series_end_after_an_hour_and_its_usage_stays():
    sim = Metered()
    sim.finish()

    def names(later):
        return {name for name, _, _ in samples({"uid": sim.job}, Occupancy(), sim.totals, sim.now + later)}

    assert {"trials", "best_objective"} < names(3500)
    assert names(3700) == {"usage_seconds_total"}
