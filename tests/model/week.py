"""A week of five teams on one operator, which is restarted, and which preempts their trials."""

import random
from collections import Counter

from tests.model.metered import Metered, measure
from tests.model.simulation import BEGINNING
from trialyard.model import usage
from trialyard.model.failures import Failed
from trialyard.model.leaving import Preempted
from trialyard.model.trial import Stage
from trialyard.model.usage import Totals

WEEK = 7 * 86400
TEAMS = {
    "vision": {"gpu": 8, "cpu": 32, "sdk": False},
    "speech": {"gpu": 0.5, "cpu": 2, "scheduler": {"asha": {"reductionFactor": 2}}},
    "text": {"gpu": 1, "cpu": 4, "scheduler": {"pbt": {"interval": 2}}},
    "robots": {"gpu": 0.25, "cpu": 0.5, "warmPods": {"reserve": 1}},
    "ads": {"gpu": 2, "cpu": 8, "sdk": False, "scheduler": {"median": {"graceSteps": 1, "minTrials": 1}}},
}


class Week:
    def __init__(self, seed, seconds=WEEK, longest_round=2400):
        self.seconds, self.longest_round = seconds, longest_round
        self.rng, self.now, self.happened = random.Random(seed), BEGINNING, Counter()
        self.totals = Totals(self.now, measure)
        self.jobs = {team: [] for team in TEAMS}
        # By team, the GPU seconds that operators had exported before they ended.
        self.exported = Counter()

    def run(self):
        while self.now < BEGINNING + self.seconds:
            for team, jobs in self.jobs.items():
                if not jobs or (jobs[-1].job.finished and not jobs[-1].processes):
                    self._submit(team)
            seconds = self.rng.uniform(0, self.longest_round)
            for job in self.current():
                while (due := usage.stale_at(job.job)) < self.now + seconds:
                    job.now = max(job.now, due)
                    job.write_job()
            self.pass_time(seconds)
            crashes = self.rng.random() < 0.06
            for job in self.current():
                self._mishaps(job)
                self._round(job, crashes)
            if crashes:
                self._restart()
        for job in self.current():
            job.check_job()
        self._export()
        return self

    def current(self):
        return [jobs[-1] for jobs in self.jobs.values()]

    def _submit(self, team):
        settings = {"maxTrials": 6, "room": 3, "template": {"retries": 1}, **TEAMS[team]}
        self.jobs[team].append(Metered(namespace=team, totals=self.totals, now=self.now, **settings))

    def pass_time(self, seconds):
        self.now += seconds
        for job in self.current():
            job.now = self.now

    def _mishaps(self, job):
        rng = self.rng
        for trial in list(job.job.among(Stage.RUNNING)):
            if rng.random() < 0.03:
                job.apply(Preempted(trial, "for another team", 120))
                self.happened["preemptions"] += 1
            elif rng.random() < 0.01:
                job.apply(Failed(trial, "Error", "it crashed"))
        if job.groups and rng.random() < 0.02:
            job.delete_group(rng.choice(list(job.groups)))
            self.happened["deleted"] += 1

    def _round(self, job, crashes):
        """A crash comes before the job's own status is written."""
        job.plan()
        for trial in list(job.job.trials.values()):
            for step in (job.read_log, job.decide, job.write, job.act):
                step(trial)
        for name in list(job.processes):
            job.run(name)
            job.ask(name)
        job.delete_pods()
        if not crashes:
            job.check_job()

    def _restart(self):
        """While no operator runs, programs go on and end, and some pods vanish."""
        self._export()
        self.happened["restarts"] += 1
        self.pass_time(self.rng.uniform(0, 60))
        for job in self.current():
            job.operator_runs = False
            for name in list(job.processes):
                (job.evict if self.rng.random() < 0.05 else job.run)(name)
        self.pass_time(self.rng.uniform(0, 60))
        self.totals = Totals(self.now, measure)
        for job in self.current():
            job.totals, job.operator_runs = self.totals, True
            job.restart()

    def _export(self):
        self.exported.update({team: gpu for (_, team), (_, gpu) in self.totals.read(self.now).items()})

    def gpu_seconds(self, team):
        return sum(job.pod_seconds() * job.gpu for job in self.jobs[team])
