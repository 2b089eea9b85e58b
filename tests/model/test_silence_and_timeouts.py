import pytest

from tests.model.simulation import Simulation
from trialyard.api.config import Pool
from trialyard.model.settings import PoolRead
from trialyard.model.trial import Stage


class Hanging(Simulation):
    def wait(self, seconds):
        """Time passes, and no program does anything. Returns the first trial's status."""
        self.now += seconds
        for trial in self.job.trials.values():
            self.decide(trial)
            self.write(trial)
        self.check_job()
        return next(iter(self.statuses().values()))

    def report_every(self, seconds, steps=3):
        self.until(lambda: self.job.count(Stage.RUNNING))
        [name] = self.processes
        self.ask(name)
        self.wait(0)
        self.ask(name)
        while (self.job.trials[0].status.step or 0) < steps:
            self.now += seconds
            self.run(name)
            self.ask(name)

    def change(self, **fields):
        self.edit(trialTemplate=self.item["spec"]["trialTemplate"] | fields)


@pytest.mark.parametrize(("every", "silent_after"), [(2, 60), (100, 1000)])
def test_a_trial_is_silent_after_ten_usual_times_and_at_least_a_minute(every, silent_after):
    sim = Hanging(maxTrials=1)
    sim.report_every(every)

    assert "reason" not in sim.wait(silent_after - 1)
    status = sim.wait(2)
    assert (status["phase"], status["reason"]) == ("Running", "Silent")
    assert (
        f"nothing since {status['lastReportTime'][:19]}Z, and a report usually takes {every}s"
        in status["message"]
    )
    sim.restart()
    assert sim.wait(1)["reason"] == "Silent" and "is silent" in sim.item["status"]["note"]
    sim.report_every(every, steps=4)
    assert not {"reason", "message"} & sim.wait(2).keys() and "note" not in sim.item["status"]


def test_one_that_never_reports_goes_by_its_jobs_others_and_alone_is_not_silent():
    sim = Hanging(maxTrials=2)
    sim.run = lambda name, run=sim.run: sim.processes[name].view.started or run(name)
    sim.until(lambda: sim.job.count(Stage.RUNNING) == 2)
    assert "reason" not in sim.wait(500)

    second = list(sim.processes)[1]
    sim.ask(second)
    Simulation.run(sim, second)
    sim.ask(second)
    assert sim.job.trials[1].status.step == 1
    assert "reason" not in sim.wait(4000)
    assert sim.wait(1000)["reason"] == "Silent"


def test_a_pools_longest_timeouts_are_the_defaults_and_bound_a_changed_one():
    sim, pool = Hanging(maxTrials=1), Pool(name="default", maxTrialTimeout="2h", maxReportTimeout="1h")
    sim.report_every(1)
    sim.apply(PoolRead(pool))
    assert (sim.job.timeout, sim.job.report_timeout) == ("2h", "1h")

    sim.change(timeout="10h", reportTimeout="10m", priority=3)
    assert sim.job.trials[0] in sim.apply(PoolRead(pool)).moved
    assert (sim.job.timeout, sim.job.written_template["priority"], sim.job.definition.template.priority) == (
        "2h",
        3,
        3,
    )
    assert "leaving" not in sim.wait(590)
    assert sim.wait(20)["leaving"]["reason"] == "ReportTimeout"
