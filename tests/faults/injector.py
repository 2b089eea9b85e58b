"""The faults. Each lasts until the trials have moved on, or for a few seconds where they cannot."""

import itertools
import random
import time

from tests.controllers.jobs import ENDED
from tests.faults import backup
from tests.faults.jobs import index_of, indexes
from tests.harness import ApiError, wait_for
from tests.harness.webhook import Webhook

NODES, CPUS = 3, 3.5
FAULTS = (
    "cut_trials_off",
    "delete_node",
    "delete_pod",
    "drain_node",
    "expire_watches",
    "fill_volume",
    "kill",
    "kill_after_go_on",
    "restart_servers",
    "restore_backup",
    "shrink_elastic_trial",
    "take_webhook_down",
    "tidy_up",
)


def faults_of(seed):
    """Seeds 1 and 2 have every fault between them, as have 3 and 4, and so on."""
    deck = random.Random((seed - 1) // 2).sample(FAULTS, len(FAULTS))
    faults = [*deck[seed % 2 :: 2], "delete_pod", "kill_between_writes", "kill_between_writes"]
    return random.Random(seed).sample(faults, len(faults))


class Injector:
    def __init__(self, proxies, journal, volume, jobs, rng):
        self.proxies, self.journal, self.volume, self.rng = proxies, journal, volume, rng
        self.cluster, self.operator, self.invariants = proxies.cluster, proxies.operator, proxies.invariants
        self.jobs = {job.name: job for job in jobs}
        self._webhook = None

    def run(self, faults):
        self.proxies.fault_rate = 0.03
        for number, fault in enumerate(faults):
            if number == len(faults) // 2:
                # Its search goes on, before, during or after its reruns.
                self._add_trials("auto")
            self._add_trials("logs")
            self._add_trials("sdk")
            self._until_trials_move()
            print(time.strftime("%X"), fault)
            getattr(self, fault)()
        self.proxies.fault_rate = 0

    def close(self):
        if self._webhook:
            self._webhook.close()

    def _until_trials_move(self, steps=2, seconds=1):
        before, deadline = len(self.journal), time.monotonic() + seconds
        wait_for(lambda: len(self.journal) >= before + steps or time.monotonic() > deadline)

    def _add_trials(self, name):
        """A job that has run out of trials gets more, so that each fault has something to hit."""
        job = self.cluster.get("TuningJob", name)
        if job.get("status", {}).get("drawn", 0) >= job["spec"]["maxTrials"]:
            self.jobs[name].patch(maxTrials=job["spec"]["maxTrials"] + 2)

    def _keep_busy_until(self, condition, what):
        wait_for(lambda: self._add_trials("sdk") or condition(), what=what)

    def _restart_once_killed(self, where):
        self._keep_busy_until(lambda: self.operator.process.wait(0.5), f"the operator to be killed {where}")
        assert not (self.proxies.kill_at_write or self.proxies.kill_at_go_on), "the operator died by itself"
        self._until_trials_move(steps=6)
        self.operator.start()

    def kill(self):
        self.operator.kill()
        self.delete_pod()
        # Longer than the SDK waits for a decision.
        self._until_trials_move(steps=80, seconds=3)
        self.operator.start()

    def kill_between_writes(self):
        writes, last = itertools.count(1), self.rng.randint(1, 12)
        self.proxies.kill_at_write = lambda *_: next(writes) == last
        self._restart_once_killed(f"at write {last}")

    def kill_after_go_on(self):
        self.proxies.kill_at_go_on = True
        self._restart_once_killed('after a "continue"')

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
        if pods := self.cluster.live_pods():
            self.cluster.delete("Pod", self.rng.choice(pods)["metadata"]["name"], grace)

    def shrink_elastic_trial(self):
        def other_ranks():
            running = [trial for trial in self.jobs["elastic"].trials() if trial.get("phase") == "Running"]
            return [pod["name"] for trial in running for pod in trial["pods"] if pod["index"]]

        self.cluster.delete("Pod", self.rng.choice(wait_for(other_ranks)))

    def delete_node(self):
        self.cluster.delete("Node", self.rng.choice(self.cluster.list("Node"))["metadata"]["name"])
        self.cluster.add_nodes(1, cpu=CPUS)

    def drain_node(self):
        """As kubectl does. A trial that can save must not lose a step to it."""
        node = self.rng.choice(self.cluster.list("Node"))["metadata"]["name"]
        self.cluster.patch("Node", node, {"spec": {"unschedulable": True}})
        evicted = {}

        def is_empty():
            pods = [
                pod["metadata"] for pod in self.cluster.list("Pod") if pod["spec"].get("nodeName") == node
            ]
            for pod in pods:
                if "deletionTimestamp" not in pod:
                    evicted[pod["name"]] = pod["labels"].get("trialyard.dev/job")
                    self._evict(pod["name"])
            return not pods

        wait_for(is_empty)
        last_reports = {report.get("pod"): report for report in self.journal.reports()}
        for pod, job in evicted.items():
            last = last_reports.get(pod)
            if job in ("sdk", "pbt") and last and last["trial"] not in self.journal.failed_saves():
                wait_for(lambda last=last: self.invariants.is_safe(last), what=f"{last} to be saved")
        self.cluster.patch("Node", node, {"spec": {"unschedulable": False}})

    def _evict(self, pod):
        try:
            self.cluster.evict(pod)
        except ApiError as error:
            assert error.status == 404

    def take_webhook_down(self):
        resources = self.rng.choice([["pods"], ["pods", "services", "trialgroups"]])
        webhook = self._webhook = Webhook(self.cluster, resources)
        webhook.down = True
        # The elastic trial is always there to need a new pod.
        for pod in self.jobs["elastic"].pods():
            self.cluster.delete("Pod", pod["metadata"]["name"])
        self._keep_busy_until(lambda: webhook.calls_missed >= 6, "the webhook to be missed")
        self._until_trials_move(steps=40, seconds=2)
        webhook.down = False

    def fill_volume(self):
        failed_before = self.journal.failed_saves()

        def a_save_fails():
            self.volume.fill()
            # An elastic trial saves when it shrinks.
            self.shrink_elastic_trial()
            self._until_trials_move(steps=40, seconds=2)
            return self.journal.failed_saves() > failed_before

        wait_for(a_save_fails)
        self.volume.free()

    def tidy_up(self):
        """Deletes the TrialGroups that have ended, which their jobs must not forget."""

        def ended():
            found = ((job, trial) for job in self.jobs.values() for trial in job.trials())
            return [(job, trial) for job, trial in found if trial.get("phase") in ENDED]

        tidied = wait_for(ended)
        for _, trial in tidied:
            self.cluster.delete("TrialGroup", trial["name"])
        for job, trial in tidied:
            job.until(lambda status, t=trial: index_of(t["name"]) in indexes(status, t["phase"]), 60)

    def restore_backup(self):
        remap_owners, operator_first = self.rng.random() < 0.5, self.rng.random() < 0.5
        print(f"{remap_owners=} {operator_first=}")
        self.operator.kill()
        self.proxies.until_writes_have_landed()
        saved = backup.back_up(self.cluster)
        backup.lose_cluster(self.cluster)
        # Velero restores Deployments before custom resources, so the operator may see each step.
        if operator_first:
            self.operator.start()
        backup.restore(self.cluster, saved, remap_owners)
        if not operator_first:
            self.operator.start()
        self._until_trials_move(seconds=10)
