"""What the operator could not ask is a wait. It spends nothing, and loses nothing in silence."""

import pytest

from tests.controllers.jobs import SHARED, UNTIL_GO, Job, choices, go, sdk, shell, trained
from tests.controllers.test_checkpoints import INTERVAL
from tests.harness import wait_for
from tests.harness.webhook import Webhook

# Logs answer as the file `logs` says, which only a kubelet's own trouble would bring about.
BROKEN_LOGS = """
import asyncio, contextlib, pathlib
from trialyard.kube import client, logs

logs._SHORTEST_SILENCE = 1
stream, switch = client.Api.stream, pathlib.Path({switch!r})

@contextlib.asynccontextmanager
async def broken(self, path, query=None, **options):
    fault = switch.read_text() if path.endswith("/log") and switch.exists() else None
    if fault:
        switch.with_name("struck").touch()
    if fault == "404":
        raise client.ApiError(404, "NotFound", "pod does not exist")
    if fault == "silent":
        await asyncio.Event().wait()
    if fault == "rotated":
        query = {{**query, "tailLines": "1"}}
    async with stream(self, path, query, **options) as response:
        yield response

client.Api.stream = broken
"""


@pytest.fixture
def logs(cluster):
    cluster.add_nodes(1)
    return cluster.dir / "logs"


def start(cluster, logs):
    return cluster.start_operator(prelude=BROKEN_LOGS.format(switch=str(logs)))


def test_a_webhook_that_is_down_only_makes_jobs_late(cluster, operator):
    cluster.add_nodes(1)
    cluster.add_claim()
    webhook = Webhook(cluster, ["pods"])
    plain = Job(cluster, shell(cluster, f"{UNTIL_GO}; echo score=$X"), "plain", maxTrials=6, parallelism=2)
    template = shell(cluster, f"{UNTIL_GO}\n{INTERVAL}", storage=SHARED)
    population = Job(
        cluster, template, "pbt", scheduler={"pbt": {"interval": 2}}, maxSteps=4, **choices(1, 2)
    )
    for job in (plain, population):
        job.until_counts(running=2)

    webhook.down = True
    go(cluster)
    for job in (plain, population):
        assert "policy.example.com" in job.until_waiting("Unavailable")
    # More refusals than would fail every trial that has met one.
    wait_for(lambda: webhook.calls_missed > 16)
    webhook.down = False

    assert plain.ended()["trials"]["succeeded"] == 6
    assert population.ended()["trials"]["succeeded"] == 2
    assert "checkpoint" in population.status["best"]
    webhook.close()


def test_a_queued_job_outlasts_its_pool_going_missing(cluster):
    pools = {"pools": [{"name": "team"}]}
    operator = cluster.start_operator(pools, forked=True)
    configured = operator.config_file.read_text()
    job = Job(cluster, shell(cluster, "echo score=1", pool="team"), maxTrials=1)
    job.until_waiting("NeverFits")

    operator.config_file.write_text("{}")
    assert "no pool 'team'" in job.until_waiting("Unavailable")
    meanwhile = Job(cluster, shell(cluster, "echo score=1", pool="team"), "meanwhile", maxTrials=1)
    meanwhile.until_waiting("Unavailable")
    operator.kill()
    operator.start()
    operator.config_file.write_text(configured)
    cluster.add_nodes(1)

    job.ended()
    meanwhile.ended()


@pytest.mark.parametrize("fault", ["404", "silent"])
def test_a_log_that_fails_for_a_moment_is_read_again(cluster, logs, fault):
    logs.write_text(fault)
    start(cluster, logs)
    job = Job(cluster, shell(cluster, f"echo score=0.1; {UNTIL_GO}; echo score=0.9"), maxTrials=1)
    wait_for(logs.with_name("struck").exists)

    logs.unlink()
    go(cluster)

    assert job.ended(timeout=40)["best"]["value"] == 0.9
    assert job.trials()[0]["reports"] == 2


def test_a_log_that_rotated_while_the_operator_was_away_is_said_to_have_a_gap(cluster, logs):
    operator = start(cluster, logs)
    script = f'echo "step=1 score=1"; {UNTIL_GO}; echo "step=2 score=2"; echo "step=3 score=3"'
    job = Job(cluster, shell(cluster, script), maxTrials=1)
    wait_for(lambda: any(trial.get("value") for trial in job.trials()))
    operator.kill()
    go(cluster)
    wait_for(job.succeeded_pod)

    logs.write_text("rotated")
    start(cluster, logs)

    assert job.ended()["best"]["value"] == 3
    assert "after step 1 may be missing" in job.condition("ReportsMissing")["message"]
    assert "ReportsMissing" in {each["type"] for each in job.trials()[0]["conditions"]}


def test_a_pod_that_goes_before_its_log_is_read_says_so_and_runs_again(cluster, logs):
    logs.write_text("404")
    start(cluster, logs)
    job = Job(cluster, shell(cluster, "echo score=1"), maxTrials=1)
    wait_for(lambda: logs.with_name("struck").exists() and job.succeeded_pod())

    cluster.delete("Pod", job.succeeded_pod()["metadata"]["name"], grace=0)
    wait_for(lambda: job.trials()[0].get("attempt") == 2, 30)
    logs.unlink()

    assert job.ended()["best"]["value"] == 1
    assert "ReportsMissing" in {each["type"] for each in job.trials()[0]["conditions"]}


def test_a_drained_trial_has_the_pools_grace_period_to_save(cluster):
    cluster.start_operator({"pools": [{"name": "default", "reclaimGracePeriod": "120s"}]}, forked=True)
    cluster.add_nodes(1)
    cluster.add_claim()
    job = Job(cluster, sdk(cluster, 1, {"storage": SHARED}, seconds=0.5), maxSteps=6, maxTrials=1)
    wait_for(lambda: trained(cluster))
    [pod] = job.pods()
    assert pod["spec"]["terminationGracePeriodSeconds"] == 120

    cluster.evict(pod["metadata"]["name"])

    job.ended()
    assert [step["step"] for step in trained(cluster)] == [1, 2, 3, 4, 5, 6]


def test_a_start_that_raises_gives_its_booking_back(cluster):
    raises_once = """
from trialyard.model.job import Job

def broken(*_, take_next=Job.take_next):
    Job.take_next = take_next
    raise RuntimeError("once")

Job.take_next = broken
"""
    operator = cluster.start_operator(prelude=raises_once)
    cluster.add_nodes(1, cpu=1)

    Job(cluster, shell(cluster, "echo score=1"), maxTrials=1).ended(timeout=30)
    assert "RuntimeError: once" in operator.log()
