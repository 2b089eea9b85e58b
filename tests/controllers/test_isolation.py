"""A job that floods the operator loses nothing that counts, and the operator's memory stays flat."""

import json
from pathlib import Path

from tests.controllers.jobs import Job, X, shell

MIB = 2**20


def peak_memory(operator):
    fields = dict(
        line.split(":", 1) for line in Path(f"/proc/{operator.pid}/status").read_text().splitlines()
    )
    return int(fields["VmHWM"].split()[0]) * 1024


def test_floods(cluster, operator):
    cluster.add_nodes(1, cpu=8)
    Job(cluster, shell(cluster, "echo score=1"), "first", maxTrials=1).ended()
    before = peak_memory(operator)

    def job(name, script, **spec):
        return Job(cluster, shell(cluster, f"{script}; echo; echo score=0.5"), name, maxTrials=1, **spec)

    noisy = job("noisy", f"yes {'x' * 2000} | head -c {50 * MIB}")
    endless = job("endless", f"head -c {50 * MIB} /dev/zero | tr '\\0' x")
    eager = job("eager", "seq 20000 | sed s/^/score=/")
    pattern = {"metric": "score", "mode": "max", "pattern": r"(?:(a+)+b|score=)(?P<value>[0-9.]+)"}
    tangled = job("tangled", f"yes {'a' * 5000} | head -n 200", objective=pattern)

    assert [each.ended()["best"]["value"] for each in (noisy, endless, eager, tangled)] == [0.5] * 4
    assert endless.trials()[0]["skippedReports"] == 1
    assert eager.trials()[0]["reports"] == 20_001
    assert peak_memory(operator) - before < 20 * MIB


def test_an_absurdly_nested_template_fails_alone(cluster, operator):
    cluster.add_nodes(1)
    nested = '{"a":' * 3000 + "1" + "}" * 3000
    template = shell(cluster, "true", podTemplate={"spec": {"deep": "HERE"}})
    job = {"objective": {"metric": "score", "mode": "max"}, "parameters": [X], "maxTrials": 1}
    for kind, spec in (("TuningJob", {**job, "trialTemplate": template}), ("TrialGroup", template)):
        manifest = {
            "apiVersion": "trialyard.dev/v1",
            "kind": kind,
            "metadata": {"name": "deep"},
            "spec": spec,
        }
        path = cluster.api.path(kind, cluster.namespace)
        cluster.kubectl(
            "create", "--raw", path, "-f", "-", input=json.dumps(manifest).replace('"HERE"', nested)
        )

    try:
        Job(cluster, shell(cluster, "echo score=1"), maxTrials=1).ended()
        for kind in ("tj", "tg"):
            assert "nested more than" in cluster.kubectl("get", kind, "deep", "-o=jsonpath={.status}").stdout
    finally:
        cluster.kubectl("delete", "tj/deep", "tg/deep")
