"""What must be true of a job that has ended, given its programs' journal."""

import statistics
from collections import Counter, defaultdict

import pytest

from tests.controllers.jobs import ENDED
from tests.faults.jobs import index_of, indexes
from tests.faults.journal import points, reports_that_stand
from trialyard.api.names import CONFIRMS_LABEL


def check_job(spec, status, groups, journal, volume):
    phases = Counter(group["status"]["phase"].lower() for group in groups)
    assert status["phase"] == "Succeeded", status
    reruns = sum(CONFIRMS_LABEL in group["metadata"]["labels"] for group in groups)
    assert len(groups) == phases["succeeded"] + phases["stopped"] == spec["maxTrials"] + reruns, (
        status,
        groups,
    )
    assert +Counter(status["trials"]) == phases
    reports, failed_saves, finals = journal.by_trial(), journal.failed_saves(), []
    for group in groups:
        name = group["metadata"]["name"]
        _check_trial(spec, group, reports[name], failed_saves[name])
        if group["status"]["phase"] == "Succeeded":
            finals.append(reports_that_stand(reports[name], group["status"])[-1])
    winner, best = max(finals, key=lambda report: report["value"]), status["best"]
    if "confirm" in spec:
        winner = _confirmed_winner(spec["confirm"], best, groups, {each["trial"]: each for each in finals})
    if "maxTotalSteps" in spec:
        searched = [group for group in groups if CONFIRMS_LABEL not in group["metadata"]["labels"]]
        trained = sum(len(reports[group["metadata"]["name"]]) for group in searched)
        assert sum(group["status"]["step"] for group in searched) <= status["totalSteps"] <= trained, status
    wanted = {key: winner[key] for key in ("trial", "step", "value")}
    assert {**wanted, "params": {"x": winner["x"]}}.items() <= best.items()
    if "storage" in spec["trialTemplate"]:
        assert best["checkpoint"]["step"] == winner["step"], best
        assert volume.load(best["checkpoint"]) == wanted


def _confirmed_winner(confirm, best, groups, finals):
    """Returns the last report of the trial that must stand for the point with the best mean."""
    runs, found = defaultdict(list), []
    for group in groups:
        name, finder = group["metadata"]["name"], group["metadata"]["labels"].get(CONFIRMS_LABEL)
        if finder:
            assert not group["status"]["rungs"], f"the rule judged {name}"
            runs[finder].append(finals[name])
        elif name in finals:
            found.append(finals[name])
    top = sorted(found, key=lambda report: -report["value"])[: confirm["top"]]
    assert {each["trial"] for each in top} <= runs.keys() and len(runs) >= confirm["top"]
    (seeds,) = {tuple(sorted(each["seed"] for each in reruns)) for reruns in runs.values()}
    assert len(set(seeds) - {each["seed"] for each in found}) == len(seeds) == confirm["seeds"]
    means = {finder: statistics.mean(each["value"] for each in runs[finder]) for finder in runs}
    finder = max(means, key=means.get)
    assert best["confirmed"]["seeds"] == confirm["seeds"]
    assert best["confirmed"]["mean"] == pytest.approx(means[finder], abs=1e-12)
    return finals.get(finder) or max(runs[finder], key=lambda report: report["value"])


def check_record(status, groups):
    """What the job's own status says of its trials, which outlives their TrialGroups."""
    trials = {group["metadata"]["name"]: group["status"] for group in groups}
    for phase in ENDED:
        assert indexes(status, phase) == {index_of(name) for name in trials if trials[name]["phase"] == phase}
    finished = [name for name in trials if trials[name]["phase"] == "Succeeded"]
    finished = sorted(finished, key=lambda name: -trials[name]["value"])[:5]
    if "confirmation" in status:
        means = [entry["confirmed"]["mean"] for entry in status["top"] if "confirmed" in entry]
        assert means == sorted(means, reverse=True) and status["top"][0]["trial"] == status["best"]["trial"]
    else:
        assert [entry["trial"] for entry in status["top"]][: len(finished)] == finished
    for entry in (status["best"], *status["top"]):
        trial = trials[entry["trial"]]
        assert (entry["step"], entry["value"]) == (trial["step"], trial["value"])
        assert entry["metrics"]["seen"] == 100 * entry["step"], "its metrics are of another step"


def _check_trial(spec, group, reports, failed_saves):
    trial = group["status"]
    given = {group["spec"]["params"]["x"], *(exploit["params"]["x"] for exploit in trial["lineage"])}
    assert {report["x"] for report in reports} <= given, "it trained on a decision that was not kept"
    assert trial["failures"] <= failed_saves, str(trial)
    assert points(trial["history"]) == points(reports_that_stand(reports, trial)), str(trial)
    assert points(trial["history"])[-1] == (trial["step"], trial["value"]), str(trial)
    assert trial["reports"] <= len(reports), f"a report counted twice: {trial}"
    if trial["phase"] == "Stopped":
        # `auto` may stop a trial that it had paused.
        decisions = ("stop", "pause") if spec.get("search", {}).get("algorithm") == "auto" else ("stop",)
        assert trial["history"][-1].get("decision") in decisions, str(trial)
    else:
        assert not trial["cursor"].get("endMissing"), str(trial)
        assert trial["step"] == spec.get("maxSteps", reports[-1]["step"]), str(trial)
