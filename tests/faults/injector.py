"""The faults. Each lasts until the trials have moved on, or for a few seconds where they cannot."""

import itertools
import time

from tests.harness import wait_for

NODES, CPUS = 3, 3.5


class Injector:
    def __init__(self, proxies, journal, jobs, rng):
        self.proxies, self.operator, self.journal, self.rng = proxies, proxies.operator, journal, rng
        self.jobs = {job.name: job for job in jobs}
        self.cluster = self.jobs["sdk"].cluster

    def run(self):
        faults = [
            self.kill_between_writes,
            self.kill_between_writes,
            self.kill_after_go_on,
            self.expire_watches,
            self.cut_trials_off,
            self.delete_pod,
            self.delete_pod,
            self.shrink_elastic_trial,
            self.delete_node,
            self.rng.choice([self.kill, self.restart_servers]),
        ]
        self.rng.shuffle(faults)
        self.proxies.fault_rate = 0.03
        for fault in faults:
            self._until_trials_move()
            print(f"{time.strftime('%X')} {fault.__name__}")
            fault()
        self.proxies.fault_rate = 0

    def _until_trials_move(self, steps=2, seconds=1):
        before, deadline = len(self.journal), time.monotonic() + seconds
        wait_for(lambda: len(self.journal) >= before + steps or time.monotonic() > deadline)

    def _until_killed(self, where):
        """A job that runs out of trials gets more, so that there is always something to aim at."""

        def killed():
            job = self.cluster.get("TuningJob", "sdk")
            if job.get("status", {}).get("drawn", 0) >= job["spec"]["maxTrials"]:
                self.jobs["sdk"].patch(maxTrials=job["spec"]["maxTrials"] + 2)
            return self.operator.process.wait(0.5)

        wait_for(killed, what=f"the operator to be killed {where}")
        assert not (self.proxies.kill_at_write or self.proxies.kill_at_go_on), "the operator died by itself"

    def kill(self):
        self.operator.kill()
        self.delete_pod()
        # Longer than the SDK waits for a decision.
        self._until_trials_move(steps=80, seconds=3)
        self.operator.start()

    def kill_between_writes(self):
        writes, last = itertools.count(1), self.rng.randint(1, 12)
        self.proxies.kill_at_write = lambda *_: next(writes) == last
        self._until_killed(f"at write {last}")
        self._until_trials_move(steps=6)
        self.operator.start()

    def kill_after_go_on(self):
        self.proxies.kill_at_go_on = True
        self._until_killed('after a "continue"')
        self._until_trials_move(steps=6)
        self.operator.start()

    def restart_servers(self):
        self.cluster.sandbox.restart(*self.rng.choice([["kube-apiserver"], ["etcd", "kube-apiserver"]]))

    def expire_watches(self):
        self.proxies.expire_watches()
        self.delete_pod(grace=0)

    def cut_trials_off(self):
        self.proxies.link_is_cut = True
        self._until_trials_move(steps=40, seconds=3)
        self.proxies.link_is_cut = False

    def delete_pod(self, grace=None):
        if pods := self.cluster.list("Pod"):
            self.cluster.delete("Pod", self.rng.choice(pods)["metadata"]["name"], grace)

    def shrink_elastic_trial(self):
        def other_ranks():
            trials = self.jobs["elastic"].trials()
            running = [trial for trial in trials if trial.get("phase") == "Running"]
            return [pod["name"] for trial in running for pod in trial["pods"] if pod["index"]]

        self.cluster.delete("Pod", self.rng.choice(wait_for(other_ranks)))

    def delete_node(self):
        self.cluster.delete("Node", self.rng.choice(self.cluster.list("Node"))["metadata"]["name"])
        self.cluster.add_nodes(1, cpu=CPUS)
