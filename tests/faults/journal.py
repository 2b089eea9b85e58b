"""What the programs say that they reported, and what a trial's history must therefore be."""

import json
from collections import Counter
from itertools import pairwise


class Journal:
    def __init__(self, folder):
        self._path = folder / "journal"
        self._failed_saves = folder / "failed-saves"
        self._path.touch()
        self._failed_saves.touch()

    def __len__(self):
        return self._path.read_bytes().count(b"\n")

    def reports(self):
        return [json.loads(line) for line in self._path.read_text().split("\n")[:-1]]

    def failed_saves(self):
        return Counter(self._failed_saves.read_text().split())

    def by_trial(self):
        """In the order of the attempts, since a lost pod's program may outlive its attempt."""
        found = {}
        for report in sorted(self.reports(), key=lambda report: report["attempt"]):
            found.setdefault(report["trial"], []).append(report)
        return found


def points(history):
    return [(point["step"], point.get("value")) for point in history]


def reports_that_stand(reports, status):
    """A report replaces those at or past its step. A turn counts up to its stop or exploit."""
    last_values = {exploit["leftValue"] for exploit in status.get("lineage", [])}
    # One that ran to its end before a late stop reached it has succeeded, with all its reports.
    if status["phase"] == "Stopped":
        last_values |= {point["value"] for point in status["history"] if point.get("decision") == "stop"}
    kept, ended_turns = [], set()
    for report in reports:
        if report["turn"] not in ended_turns:
            kept = [*(each for each in kept if each["step"] < report["step"]), report]
        if report["value"] in last_values:
            ended_turns.add(report["turn"])
    return kept


def check_no_gaps(reports, statuses):
    """At any time each stored point was reported, and follows the report before it in its turn."""
    before = dict.fromkeys(points(reports))
    for earlier, later in pairwise(sorted(reports, key=lambda report: report["turn"])):
        if earlier["turn"] == later["turn"]:
            before[later["step"], later["value"]] = earlier["step"], earlier["value"]
    for status in statuses:
        for earlier, point in pairwise([None, *points(status.get("history", []))]):
            assert point in before, f"{point} was stored and never reported: {status}"
            assert before[point] in (None, earlier), f"the report {before[point]} was lost: {status}"
