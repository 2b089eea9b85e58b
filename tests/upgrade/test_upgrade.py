"""Jobs that the last release started, with its CRDs and its SDK, go on under this operator."""

import subprocess
from pathlib import Path

import pytest
import yaml

from tests.faults.jobs import log_job, sdk_job, wait_for_end
from tests.faults.journal import Journal
from tests.faults.results import check_job
from tests.faults.volume import Volume
from tests.harness import wait_for

RELEASE = "eb16647"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def release(cluster, tmp_path):
    """The folder of its code. Its CRDs are installed."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "operator", "sdk", "crds"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"needs a clone that has commit {RELEASE}: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    install_crds(cluster, tmp_path)
    yield tmp_path
    install_crds(cluster, ROOT)


def install_crds(cluster, tree):
    for file in (tree / "crds").glob("*.yaml"):
        crd = yaml.load(file.read_text(), yaml.CSafeLoader)
        path = cluster.api.path(crd["kind"], None, crd["metadata"]["name"])
        patch = [{"op": "replace", "path": "/spec/versions", "value": crd["spec"]["versions"]}]
        cluster.api.request("PATCH", path, patch, {"Content-Type": "application/json-patch+json"})


def added_defaults(old, new, path=""):
    for name, field in new.get("properties", {}).items():
        if name in old.get("properties", {}):
            yield from added_defaults(old["properties"][name], field, f"{path}.{name}")
        elif "default" in field:
            yield f"{path}.{name}"
    if "items" in old and "items" in new:
        yield from added_defaults(old["items"], new["items"], path)


@pytest.mark.parametrize("file", ["tuningjobs.yaml", "trialgroups.yaml"])
def test_the_api_server_adds_no_field_that_the_release_does_not_know(release, file):
    old, new = (
        yaml.load((tree / "crds" / file).read_text(), yaml.CSafeLoader)["spec"]["versions"][0]["schema"]
        for tree in (release, ROOT)
    )
    assert not list(added_defaults(old["openAPIV3Schema"], new["openAPIV3Schema"]))


def test_running_jobs_go_on_and_finished_ones_keep_their_result(cluster, release):
    cluster.add_nodes(1, cpu=10)
    volume, journal = Volume(cluster), Journal(cluster.dir)
    operator = cluster.start_operator(
        prelude=f"import sys; sys.path.insert(0, {str(release / 'operator')!r})"
    )
    (hold := cluster.dir / "hold-step-8").touch()
    old = {"sdk": release / "sdk", "seconds": 0.1}
    asha = {"scheduler": {"asha": {}}, "maxSteps": 9, "maxTrials": 8, "parallelism": 2}
    # The first trial gets as far as the hold, so its job cannot end.
    best_first = {"startWith": [{"x": 0.999}, {"x": 0.001}]}
    finished = sdk_job(cluster, "finished", maxSteps=2, maxTrials=3, **old)
    running = [
        log_job(cluster, "logs", seconds=0.1, **asha),
        sdk_job(cluster, "sdk", search=best_first, **asha, **old),
        sdk_job(cluster, "pbt", scheduler={"pbt": {"interval": 3}}, maxSteps=18, maxTrials=3, **old),
    ]
    _, result = wait_for_end(finished)
    for job in running:
        wait_for(lambda job=job: any(trial.get("step") == 7 for trial in job.trials()))

    install_crds(cluster, ROOT)
    # It still leads while a new replica replaces the CRDs, and reads what their defaults add.
    assert wait_for_end(sdk_job(cluster, "meanwhile", maxSteps=1, maxTrials=1, **old))[1]["best"]
    assert operator.stop() == 0
    before = journal.reports()
    hold.unlink()
    wait_for(lambda: len(journal) >= len(before) + len(running))
    operator.start()

    ends = {job: wait_for_end(job) for job in (*running, finished)}
    wait_for(lambda: not cluster.live_pods())
    for job, (spec, status) in ends.items():
        check_job(spec, status, job.groups(), journal, volume)
        assert {trial["attempt"] for trial in job.trials()} == {1}, "a trial was started again"
    assert result["best"].items() <= finished.status["best"].items()
    assert finished.status["completionTime"] == result["completionTime"]
    assert "Traceback" not in operator.log(), operator.log()[-6000:]
