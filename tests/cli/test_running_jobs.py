"""The commands while something runs, waits or fails."""

import json
import signal

from tests.cli import manifests
from tests.cli.commands import Terminal, one_line_failure, trialyard
from tests.harness import wait_for
from trialyard.generate.crds import crds


def test_a_file_is_applied_whole_or_not_at_all(cluster):
    there = ("--kubeconfig", cluster.kubeconfig)
    job, path = manifests.sdk_job("job"), cluster.dir / "job.yaml"
    misspelled = manifests.CLAIM | {"metadata": {"name": "other"}, "specs": {}}
    for bad, expected in [
        (misspelled, "specs"),
        (manifests.sdk_job("second", maxTrails=3), "did you mean maxTrials"),
        (manifests.job("third", manifests.template("echo", "${params.lt}")), "names no parameter"),
        (manifests.CLAIM | {"kind": "Volume"}, "this cluster has no Volume in v1"),
    ]:
        assert expected in one_line_failure("run", manifests.write(path, manifests.CLAIM, job, bad), *there)
    assert cluster.list("TuningJob") == cluster.list("PersistentVolumeClaim") == []


def test_a_stored_job_that_cannot_work_gets_one_line(cluster):
    cluster.apply(manifests.sdk_job("job", search={"startWith": [{"lr": 5}]}))
    assert "startWith" in one_line_failure("status", "job", "--kubeconfig", cluster.kubeconfig)


def test_a_cluster_without_the_crds(cluster):
    there = ("--kubeconfig", cluster.kubeconfig)
    definition = next(each for each in crds() if each["spec"]["names"]["kind"] == "TuningJob")

    def set_served(served):
        versions = [version | {"served": served} for version in definition["spec"]["versions"]]
        cluster.patch(
            "CustomResourceDefinition", definition["metadata"]["name"], {"spec": {"versions": versions}}
        )
        wait_for(
            lambda: (
                ("tuningjobs" in json.dumps(cluster.api.request("GET", "/apis/trialyard.dev/v1"))) == served
            )
        )

    cluster.list("TuningJob")
    set_served(False)
    try:
        wait_for(lambda: "no Trialyard CRDs" in one_line_failure("status", "job", *there))
        file = manifests.write(cluster.dir / "job.yaml", manifests.sdk_job("job"))
        assert "no Trialyard CRDs" in one_line_failure("run", file, *there)
    finally:
        set_served(True)


def test_failures_and_a_trial_group_on_its_own(cluster):
    cluster.add_nodes(1)
    cluster.start_operator(forked=True)
    user = ("--kubeconfig", cluster.user_kubeconfig())
    good = manifests.group("good", "echo rank $RANK", bundles=[{"cpu": 1, "count": 2}])
    assert (
        "good  Succeeded" in trialyard("run", manifests.write(cluster.dir / "good.yaml", good), *user).stdout
    )
    assert trialyard("logs", "good", *user).stdout == "rank 0\n"

    broken = manifests.job("broken", manifests.template("sh", "-c", "echo no such dataset; exit 3"))
    result = trialyard("run", manifests.write(cluster.dir / "broken.yaml", broken), *user, code=1)
    assert "no such dataset" in result.stdout
    assert result.stderr.startswith("Error: broken ended as Failed")
    assert "has a value that counts" in one_line_failure("best", "broken", *user)


def test_watching_a_job_from_waiting_to_its_end(cluster, tmp_path):
    cluster.start_operator(forked=True)
    user = ("--kubeconfig", cluster.user_kubeconfig())
    gate = tmp_path / "1"
    gate.touch()
    job = manifests.sdk_job("job", [{"name": "GATES", "value": str(tmp_path)}], maxTrials=3, maxSteps=2)

    with Terminal("run", manifests.write(cluster.dir / "job.yaml", manifests.CLAIM, job), *user) as run:
        wait_for(lambda: "NeverFits" in run.text)
        cluster.add_nodes(1, cpu=1)
        wait_for(
            lambda: (
                "1 running, 1 pending, 1 succeeded" in run.text
                and "node-1: 1" in run.text
                and " left" in run.text
            )
        )
        assert max(map(len, run.text.splitlines())) <= 80
        run.process.send_signal(signal.SIGINT)
        assert run.wait() == 130
        assert f"trialyard status job --watch -n {cluster.namespace} --kubeconfig" in run.text

    first, second = sorted(each["metadata"]["name"] for each in cluster.list("TrialGroup"))[:2]
    [pod] = cluster.list("Pod", "trialyard.dev/role=trial")
    assert f"{first} trains" in cluster.log(pod["metadata"]["name"])

    def steps(text):
        return [line.rstrip(" .") for line in text.splitlines()]

    assert steps(trialyard("logs", second, *user).stdout) == [f"{second} trains step 1"]
    with (
        Terminal("logs", "-f", second, *user) as logs,
        Terminal("status", "job", "-w", "-o", "json", *user) as status,
    ):
        wait_for(lambda: logs.text and status.text)
        gate.unlink()
        assert (logs.wait(), status.wait()) == (0, 0)
        assert steps(logs.text) == [f"{second} trains step 1", f"{second} trains step 2"]
        phases = [json.loads(line)["phase"] for line in status.text.splitlines()]
        assert (phases[0], phases[-1]) == ("Running", "Succeeded")
