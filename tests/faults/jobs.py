"""Jobs whose programs keep a journal."""

from pathlib import Path

from tests.controllers.jobs import ENDED, SHARED, Job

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


def index_of(trial):
    return int(trial.rpartition("-")[2])


def indexes(status, phase):
    """Of the trials that the job's status lists under this phase, in ranges such as "0,3-5"."""
    spans = [span.split("-") for span in status.get(f"{phase.lower()}Indexes", "").split(",") if span]
    return {index for span in spans for index in range(int(span[0]), int(span[-1]) + 1)}


def wait_for_end(job):
    """Returns the job's spec and status, once it has ended and cleaned up."""
    spec = job.cluster.get("TuningJob", job.name, job.namespace)["spec"]

    def is_over(status):
        trials = status.get("endedUnder", {}).get("trials", status.get("total"))
        return status["phase"] in ENDED and trials == spec["maxTrials"] and status["swept"]

    return spec, job.until(is_over, 240)
