"""Each random cluster is built twice. kube-scheduler fills one copy with plain pods, and a job the other.

The nodes have no kubelet, so a pod that is bound counts as running.
"""

import json
import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from tests.harness import ApiError, wait_for
from tests.placement.agreement.clusters import COPY, FEATURES, OTHERS, RandomCluster, shared_objects
from tests.placement.agreement.watched import Watched
from trialyard.api import names
from trialyard.cli import plan

FIRST, _, LAST = os.environ.get("TRIALYARD_AGREEMENT_SEEDS", "1-12").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)
SIDE_BY_SIDE = min(len(SEEDS), 25)
AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
# What kube-scheduler says of a node that has room, by what a wait's message calls it.
VERDICTS = {
    "pod affinity": "pod affinity rules",
    "anti-affinity": "anti-affinity rules",
    "topology spread": "topology spread",
    "claim data": "PersistentVolume's node affinity|volume node affinity|persistent volumes to bind",
    "device": "cannot allocate all claims",
}


def verdict_on(pod):
    """None until the scheduler has decided; then empty if the pod is bound."""
    if pod.get("spec", {}).get("nodeName"):
        return ""
    status = pod.get("status", {})
    refusals = (
        each["message"] for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable"
    )
    return None if status.get("nominatedNodeName") else next(refusals, None)


class Bench:
    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.copies, self.taken_down, self.provisioned = {}, defaultdict(list), set()
        self.slots = [(cluster.new_namespace(), cluster.new_namespace()) for _ in range(SIDE_BY_SIDE)]
        self.others = {"metadata": {"name": OTHERS, "labels": {"team": OTHERS}}}
        for each in ({"apiVersion": "v1", "kind": "Namespace", **self.others}, *shared_objects()):
            cluster.apply(each)
        wait_for(lambda: cluster.get("ServiceAccount", "default", OTHERS))
        pools = [{"name": ours, "nodeSelector": {COPY: ours}} for _, ours in self.slots]
        self.operator = cluster.start_operator({"pools": pools}, forked=True)
        kinds = ("Pod", "TuningJob", "PersistentVolumeClaim", "PersistentVolume", "ResourceQuota")
        self.seen = Watched(self.api, kinds, self.note)
        self.threads = ThreadPoolExecutor(SIDE_BY_SIDE)

    def note(self, kind, item, gone):
        metadata = item["metadata"]
        if kind == "Pod" and gone and names.JOB_LABEL in metadata.get("labels", {}):
            self.taken_down[metadata["labels"][names.JOB_LABEL]].append(verdict_on(item))
        # What a provisioner would do.
        asked = "volume.kubernetes.io/selected-node" in metadata.get("annotations", {})
        if asked and metadata["uid"] not in self.provisioned:
            self.provisioned.add(metadata["uid"])
            copy, claim = (
                self.copies[metadata["namespace"]],
                {key: metadata[key] for key in ("namespace", "name", "uid")},
            )
            self.create(copy.volume(2, copy.reach, claimRef=claim))

    def create(self, item):
        return self.api.request("POST", self.api.path(item["kind"], item["metadata"].get("namespace")), item)

    def build(self, copy):
        self.copies[copy.namespace] = copy
        for item in filter(None, [*copy.objects, copy.quota]):
            self.create(item)
        for item in filter(None, [*copy.objects, copy.quota]):
            key = item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]
            ready = {"PersistentVolume": "Available", "ResourceQuota": "used"}.get(item["kind"])
            if ready:
                assert self.seen.until(
                    key[1], lambda key=key, ready=ready: ready in str(self.seen.get(*key).get("status"))
                )

    def try_pod(self, pod):
        """Why it does not run; empty if it does."""
        key = "Pod", pod["metadata"]["namespace"], pod["metadata"]["name"]
        try:
            self.create(pod)
        except ApiError as error:
            assert "exceeded quota" in error.message
            return error.message
        assert self.seen.until(key[1], lambda: verdict_on(self.seen.get(*key)) is not None), self.seen.get(
            *key
        )
        return verdict_on(self.seen.get(*key))

    def let_the_scheduler_catch_up(self):
        """Its watches are in order, so it knows all nodes and pods once it has bound the last on the last."""
        last = RandomCluster(0, OTHERS)
        node = last.nodes[0] | {"spec": {}, "status": {"capacity": {"pods": 1}}}
        spec = {"containers": [{"name": "main", "image": "test"}], "tolerations": [{"operator": "Exists"}]}
        self.create(node)
        self.create(last.pod("last") | {"spec": spec | {"nodeSelector": {COPY: OTHERS}}})
        assert self.seen.until(OTHERS, lambda: verdict_on(self.seen.get("Pod", OTHERS, "last")) == "")

    def fill(self, copy):
        count = 0
        while not self.try_pod(copy.pod(f"plain-{copy.seed}-{count}")):
            count += 1
            if copy.claim:
                key = "PersistentVolumeClaim", copy.namespace, copy.claim
                assert self.seen.until(
                    copy.namespace, lambda key=key: self.seen.get(*key)["status"]["phase"] == "Bound"
                )
        return count

    def plans(self, copies):
        options = [
            "--kubeconfig",
            self.cluster.kubeconfig,
            "--config",
            self.operator.config_file,
            "-o",
            "json",
        ]
        jobs = self.cluster.dir / "jobs.yaml"
        jobs.write_text("\n---\n".join(json.dumps(copy.job()) for copy in copies))
        result = CliRunner().invoke(plan.command, list(map(str, [jobs, *options])))
        assert result.stdout, (result.exception, result.output)
        return json.loads(result.stdout)

    def disagreement(self, copy, plain, planned):
        name, seen = self.create(copy.job())["metadata"]["name"], self.seen

        def pods():
            return [
                each for each in seen.all("Pod", copy.namespace) if each["metadata"]["name"].startswith(name)
            ]

        def status():
            return seen.get("TuningJob", copy.namespace, name).get("status", {})

        def at_rest():
            message, running = status().get("waiting", {}).get("message", ""), len(pods())
            settled = re.match(r"\d+ trials? waits?:", message) and "being bound" not in message
            bound = all(verdict_on(each) == "" for each in pods())
            return settled and bound and running >= plain and running == status().get("fitsAtOnce")

        if (
            not seen.until(copy.namespace, lambda: at_rest() or self.taken_down[name])
            or self.taken_down[name]
        ):
            return f"{plain} plain pods, {len(pods())} trials, taken down {self.taken_down[name]}: {status()}"
        running, wait = len(pods()), status()["waiting"]
        if running != plain and not copy.has_choice:
            return f"{plain} plain pods, but {running} trials"
        if (planned["starting"], planned["fitsAtOnce"]) != (running, running):
            return f"{running} trials, but the plan was {planned}"
        verdict = self.try_pod(copy.pod(f"one-more-{copy.seed}"))
        if not verdict:
            return f"one more than {running} fits, but it says {wait}"
        return (
            None
            if is_true(wait, verdict, copy, running)
            else f"the scheduler says {verdict}, and it says {wait}"
        )

    def clear(self, copies):
        for copy in copies:
            has = {item["kind"] for item in [*copy.objects, copy.quota] if item}
            ours = ["TuningJob", "TrialGroup"] if self.seen.all("TuningJob", copy.namespace) else []
            for kind in (*ours, "Pod", *has & {"ResourceQuota", "PersistentVolumeClaim"}):
                self.api.request("DELETE", self.api.path(kind, copy.namespace), AT_ONCE)
        self.api.request("DELETE", self.api.path("Pod", OTHERS), AT_ONCE)
        for namespace in (OTHERS, *(copy.namespace for copy in copies)):
            assert self.seen.until(namespace, lambda namespace=namespace: not self.seen.all("Pod", namespace))
        for kind in ("Node", "PersistentVolume", "StorageClass"):
            self.api.request("DELETE", self.api.path(kind, None), AT_ONCE, labelSelector=COPY)
        self.api.request("DELETE", self.api.path("ResourceSlice", None), AT_ONCE)

    def run(self, seeds):
        """By seed, what went wrong."""
        pairs = [
            [RandomCluster(seed, each) for each in slot]
            for seed, slot in zip(seeds, self.slots, strict=False)
        ]
        plain, ours = zip(*pairs, strict=True)
        try:
            list(self.threads.map(self.build, plain + ours))
            self.let_the_scheduler_catch_up()
            counts = list(self.threads.map(self.fill, plain))
            found = list(self.threads.map(self.disagreement, ours, counts, self.plans(ours)))
        finally:
            self.clear(plain + ours)
        return {copy.seed: f"{copy.features}: {each}" for copy, each in zip(ours, found, strict=True) if each}


def is_true(wait, verdict, copy, running):
    reason, said = wait["reason"], json.dumps(wait)
    if "exceeded quota" in verdict:
        return reason == "Quota" or (reason == "NeverFits" and not running)
    if reason not in ("ClusterBusy", "Unschedulable", "NeverFits") or (reason != "ClusterBusy" and running):
        return False
    blamed = {words for words, theirs in VERDICTS.items() if re.search(theirs, verdict)}
    if not blamed:
        # To the scheduler a node that it could only clear by preempting is full.
        return "There is room" not in said or "priority" in copy.features
    # Of two rules against one node, each side may name another.
    return any(
        words in said for words in blamed | {FEATURES[each] for each in copy.features if FEATURES[each]}
    )


@pytest.mark.timeout(300 + 10 * len(SEEDS))
def test_as_many_trials_run_as_plain_pods_and_the_wait_is_true(cluster):
    bench, disagreements = Bench(cluster), {}
    try:
        for at in range(0, len(SEEDS), SIDE_BY_SIDE):
            seeds = SEEDS[at : at + SIDE_BY_SIDE]
            disagreements |= (found := bench.run(seeds))
            print(f"seeds {seeds[0]}-{seeds[-1]}: {found or 'agree'}", flush=True)
    finally:
        bench.seen.closed = True
        bench.threads.shutdown()
    assert not disagreements
