"""What must be true of a job that has ended, given its programs' journal."""

from collections import Counter

from tests.controllers.jobs import ENDED
from tests.faults.jobs import index_of, indexes
from tests.faults.journal import points, reports_that_stand


def check_job(spec, status, groups, journal, volume):
    phases = Counter(group["status"]["phase"].lower() for group in groups)
    assert status["phase"] == "Succeeded", status
    assert len(groups) == phases["succeeded"] + phases["stopped"] == spec["maxTrials"], (status, groups)
    assert +Counter(status["trials"]) == phases
    reports, failed_saves, finals = journal.by_trial(), journal.failed_saves(), []
    for group in groups:
        name = group["metadata"]["name"]
        _check_trial(spec, group, reports[name], failed_saves[name])
        if group["status"]["phase"] == "Succeeded":
            finals.append(reports_that_stand(reports[name], group["status"])[-1])
    winner, best = max(finals, key=lambda report: report["value"]), status["best"]
    wanted = {key: winner[key] for key in ("trial", "step", "value")}
    assert {**wanted, "params": {"x": winner["x"]}}.items() <= best.items()
    if "storage" in spec["trialTemplate"]:
        assert best["checkpoint"]["step"] == winner["step"], best
        assert volume.load(best["checkpoint"]) == wanted


def check_record(status, groups):
    """What the job's own status says of its trials, which outlives their TrialGroups."""
    trials = {group["metadata"]["name"]: group["status"] for group in groups}
    for phase in ENDED:
        assert indexes(status, phase) == {index_of(name) for name in trials if trials[name]["phase"] == phase}
    finished = [name for name in trials if trials[name]["phase"] == "Succeeded"]
    finished = sorted(finished, key=lambda name: -trials[name]["value"])[:5]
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
        assert trial["history"][-1].get("decision") == "stop", str(trial)
    else:
        assert not trial["cursor"].get("endMissing"), str(trial)
        assert trial["step"] == spec.get("maxSteps", reports[-1]["step"]), str(trial)
