"""Checks each write of the operator, and each answer to the SDK, against what is stored by then."""

from collections import Counter, defaultdict

from tests.controllers.jobs import ENDED
from trialyard.api.names import CONFIRMS_LABEL, PLANNED_NODE_ANNOTATION, ROLE_LABEL, TRIAL_LABEL
from trialyard.api.units import parse_quantity


class Invariants:
    def __init__(self, node_cpus):
        self.violations = []
        # By name: each TrialGroup as it was last stored, and every status that it has had.
        self.groups, self.statuses = {}, defaultdict(list)
        self._node_cpus = node_cpus
        self._told_to_go_on = set()

    def group_stored(self, group):
        name, new = group["metadata"]["name"], group.get("status")
        self.groups[name] = group
        old = self._status(name)
        if not new or new == old:
            return
        self.statuses[name].append(new)
        # Who got its pod may be added afterwards.
        unchanged = {"successor": new.get("successor"), **old} == {"successor": None, **new}
        self._expect(old.get("phase") not in ENDED or unchanged, "an ended trial changed", name, old, new)
        self._expect(new["reports"] >= old.get("reports", 0), "reports were lost", name, old, new)
        # A PBT member's one rung is its latest score.
        decisions = "lineage" if name.startswith("pbt") else "rungs"
        earlier = old.get(decisions, [])
        self._expect(new[decisions][: len(earlier)] == earlier, "a decision changed", name, old, new)
        self._expect(new.get("reason") != "Rejected", "an outage was taken for a refusal", name, new)
        if new["cursor"]["reported"] and new["pods"]:
            self._expect(new["metrics"]["attempt"] == new["attempt"], "an old attempt was heard", name, new)
        for point in new["history"]:
            if (name, point["value"]) in self._told_to_go_on:
                decision = point.get("decision", "continue")
                self._expect(decision == "continue", f'"continue" turned into "{decision}"', name, new)

    def creating_pod(self, pod, others):
        name, labels = pod["metadata"]["name"], pod["metadata"]["labels"]
        if labels[ROLE_LABEL] != "trial":
            return
        trial = labels[TRIAL_LABEL]
        implied = self._is_first_pod(trial, name) and not self._status(trial)
        stored = implied or _holds(self._status(trial), name)
        self._expect(stored, "a pod came before its attempt was stored", name, self._status(trial))
        booked = Counter()
        for each in {each["metadata"]["name"]: each for each in (pod, *others)}.values():
            node = each["metadata"].get("annotations", {}).get(PLANNED_NODE_ANNOTATION)
            if node and each.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
                booked[node] += parse_quantity(each["spec"]["containers"][0]["resources"]["requests"]["cpu"])
        self._expect(max(booked.values()) <= self._node_cpus, "a node was overbooked", booked)

    def creating_rerun(self, group, jobs):
        point = {"trial": group["metadata"]["labels"][CONFIRMS_LABEL], "params": group["spec"]["params"]}
        stored = (
            each for job in jobs for each in job.get("status", {}).get("confirmation", {}).get("points", ())
        )
        is_stored = any(point.items() <= each.items() for each in stored)
        self._expect(is_stored, "a rerun came before its point was stored", point)

    def deleting_pod(self, name):
        for status in map(self._status, self.groups):
            unannounced = _holds(status, name) and "leaving" not in status
            self._expect(not unannounced, "a pod was deleted before the reason was stored", name, status)

    def report_answered(self, batch, answer):
        """Returns whether the answer was a decision to go on."""
        if answer["action"] != "continue":
            self._expect(self._turn_is_over(batch), f'"{answer["action"]}" came before it was stored', batch)
            return False
        decided = batch.get("waiting") and batch["reports"] and batch["reports"][-1]["seq"] == answer["heard"]
        if decided:
            self._told_to_go_on.add((batch["trial"], batch["reports"][-1]["metrics"]["score"]))
        return bool(decided)

    def next_answered(self, pod, request, answer):
        if answer["action"] != "train":
            return
        trial, attempt, restore = answer["trial"], answer["attempt"], answer.get("restore")
        statuses = [status for status in self.statuses[trial] if status["attempt"] == attempt]
        handed_over = any(
            status.get("successor") == {"trial": trial, "pod": pod}
            for each in self.statuses.values()
            for status in each
        )
        implied = attempt == 1 and (self._is_first_pod(trial, pod) or (handed_over and trial in self.groups))
        started = implied or any(_holds(status, pod) for status in statuses)
        self._expect(started, "a pod was given a trial before that was stored", pod, answer)
        if finished := request.get("finished"):
            self._expect(
                self._turn_is_over(finished), "a pod went on before its turn's end was stored", finished
            )
        if restore:
            exploit_stored = any(
                status["params"] == answer["params"]
                and status.get("checkpoint", {}).get("path", "").endswith(restore)
                for status in self.statuses[trial]
            )
            self._expect(exploit_stored, "a checkpoint or exploit was used before it was stored", answer)

    def is_safe(self, report):
        """Whether the step of this entry of the journal was saved, or will never be needed."""
        return any(
            status.get("checkpoint", {}).get("step") == report["step"] == status["step"]
            or status["phase"] in ENDED
            or status.get("leaving", {}).get("reason") == "Exploit"
            for status in self.statuses[report["trial"]]
            if status["attempt"] == report["attempt"]
        )

    def _turn_is_over(self, turn):
        mine = turn["attempt"], turn["turn"]
        for status in self.statuses[turn["trial"]]:
            stored = status["attempt"], status["cursor"]["turn"]
            if stored > mine or (stored == mine and ("leaving" in status or not status["pods"])):
                return True
        return False

    def _is_first_pod(self, trial, pod):
        """A one-pod trial's first attempt needs only its TrialGroup."""
        return trial in self.groups and pod == f"{trial}-1"

    def _status(self, name):
        return self.statuses[name][-1] if self.statuses[name] else {}

    def _expect(self, holds, *what):
        if not holds:
            self.violations.append(what)


def _holds(status, pod):
    return any(member["name"] == pod for member in status.get("pods", ()))
