"""Jobs whose programs keep a journal, and what must be true of them once they have ended."""

from collections import Counter
from pathlib import Path

from tests.controllers.jobs import SHARED, Job
from tests.faults.journal import expected_points, points

HERE = Path(__file__).parent
SDK = HERE.parents[1] / "sdk"
_PYTHON = ["python", "-S", "-E", str(HERE / "program.py")]


def _template(command, variables, fields):
    env = [{"name": name, "value": str(value)} for name, value in variables.items()]
    return {"image": "test", "command": command, "env": env, "bundles": [{"cpu": 1}], **fields}


def log_job(cluster, name, template=None, seconds=0.25, **spec):
    variables = {"DIR": cluster.dir, "X": "${params.x}", "STEPS": spec["maxSteps"], "STEP_SECONDS": seconds}
    # Its digits go behind the point of the score.
    x = {"name": "x", "type": "int", "min": 100_000, "max": 999_999}
    template = _template(["sh", str(HERE / "program.sh")], variables, template or {})
    return Job(cluster, template, name, parameters=[x], **spec)


def sdk_job(cluster, name, template=None, seconds=0.25, sdk=SDK, **spec):
    variables = {"DIR": cluster.dir, "SDK": sdk, "STEP_SECONDS": seconds}
    return Job(cluster, _template(_PYTHON, variables, {"storage": SHARED, **(template or {})}), name, **spec)


def elastic_job(cluster, name, template=None):
    """One trial of up to three pods, which trains until the file `finish` exists."""
    elastic = {
        "command": ["sh", str(HERE / "elastic.sh"), *_PYTHON],
        "bundles": [{"cpu": "500m", "count": 3, "minCount": 1}],
    }
    return sdk_job(cluster, name, elastic | (template or {}), maxTrials=1)


def wait_for_end(job):
    """Returns the job's spec and status, once it has ended and cleaned up."""
    stored = job.cluster.get("TuningJob", job.name, job.namespace)
    status = job.until(
        lambda status: (
            status.get("observedGeneration") == stored["metadata"]["generation"]
            and status["phase"] in ("Succeeded", "Failed")
            and status["swept"]
        ),
        240,
    )
    return stored["spec"], status


def check_job(spec, status, groups, reports):
    """`reports` is the journal, by trial."""
    phases = Counter(group["status"]["phase"].lower() for group in groups)
    assert status["phase"] == "Succeeded", status
    assert len(groups) == phases["succeeded"] + phases["stopped"] == spec["maxTrials"], (status, groups)
    assert +Counter(status["trials"]) == phases
    for group in groups:
        _check_trial(spec, group, reports[group["metadata"]["name"]])


def _check_trial(spec, group, reports):
    trial = group["status"]
    given = {group["spec"]["params"]["x"], *(exploit["params"]["x"] for exploit in trial["lineage"])}
    assert {report["x"] for report in reports} <= given, "it trained on a decision that was not kept"
    assert trial["failures"] == 0, trial
    assert points(trial["history"]) == expected_points(reports, trial), str(trial)
    assert points(trial["history"])[-1] == (trial["step"], trial["value"]), trial
    assert trial["reports"] <= len(reports), f"a report counted twice: {trial}"
    if trial["phase"] == "Stopped":
        assert trial["history"][-1].get("decision") == "stop", trial
    else:
        assert trial["step"] == spec.get("maxSteps", reports[-1]["step"]), trial
