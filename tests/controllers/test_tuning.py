"""Jobs whose programs know nothing of Trialyard."""

import json

from tests.controllers.jobs import UNTIL_GO, Job, choices, go, shell
from tests.harness import wait_for

EPOCHS = 'for i in 1 2 3 4 5 6 7 8 9; do echo "epoch=$i score=$X"; {between}; done'


def test_asha_stops_the_weak_and_names_the_best(cluster, operator):
    cluster.add_nodes(1)
    # The weak ones would never get past their first epoch by themselves.
    script = EPOCHS.format(between="case $X in 0.[12]) sleep 600;; esac")
    job = Job(
        cluster,
        shell(cluster, script),
        "n" * 63,
        scheduler={"asha": {}},
        maxSteps=9,
        parallelism=1,
        **choices(0.5, 0.1, 0.9, 0.2),
    )

    status = job.ended()

    trials = job.trials()
    assert [(t["phase"], t["step"]) for t in trials] == [
        ("Succeeded", 9),
        ("Stopped", 1),
        ("Succeeded", 9),
        ("Stopped", 1),
    ]
    assert status["best"] == {"trial": trials[2]["name"], "value": 0.9, "step": 9, "params": {"x": 0.9}}
    assert status["trials"] == {
        "pending": 0,
        "running": 0,
        "paused": 0,
        "succeeded": 2,
        "stopped": 2,
        "failed": 0,
    }
    assert operator.metric("trialyard_decisions_total", decision="stop") == 2
    assert operator.metric("trialyard_best_objective") == 0.9
    cluster.kubectl("wait", "--for=condition=Complete", f"tj/{job.name}", "--timeout=5s")
    wait_for(lambda: not job.pods(), what="its pods to end")

    job.patch(ttlAfterFinished="1s")
    wait_for(lambda: not cluster.get("TuningJob", job.name) and not job.groups(), what="the job to expire")
    wait_for(lambda: not any(("tuningjob", job.name) in labels for _, labels in operator.metrics()))


def test_what_a_log_means(cluster, operator):
    cluster.add_nodes(1, cpu=16)
    asha = {"scheduler": {"asha": {}}, "maxSteps": 9, "parallelism": 1}
    quick = Job(cluster, shell(cluster, EPOCHS.format(between=":")), "quick", **asha, **choices(0.9, 0.1))
    batches = 'for e in 1 2 3; do echo "epoch $e score=0"; echo "epoch $e score=$X"; done'
    repeats = Job(cluster, shell(cluster, batches), "repeats", **asha, **choices(0.4))
    endless = 'i=0; while :; do i=$((i+1)); echo "step=$i score=$i"; sleep 0.05; done'
    past = Job(cluster, shell(cluster, endless), "past", maxSteps=3, maxTrials=1)
    hill = "printf 'score=1\\n\\377\\376\\nscore=5\\nscore=nan\\nscore=2'"
    best = {"metric": "score", "mode": "max", "summary": "best"}
    peak = Job(cluster, shell(cluster, hill), "peak", objective=best, maxTrials=1)
    last = Job(cluster, shell(cluster, hill), "last", maxTrials=1)
    goal = {"metric": "score", "mode": "max", "goal": 4}
    reach = Job(cluster, shell(cluster, endless), "reach", objective=goal, maxTrials=50, parallelism=2)

    quick.ended()
    assert [(t["phase"], t["step"]) for t in quick.trials()] == [("Succeeded", 9)] * 2
    repeats.ended()
    assert [rung["value"] for rung in repeats.trials()[0]["rungs"]] == [0.4, 0.4]
    assert "'epoch 1 score=0' and then 'epoch 1 score=0.4'" in repeats.condition("AmbiguousMetric")["message"]
    assert len(wait_for(lambda: repeats.events("AmbiguousMetric"))) == 1
    assert past.ended()["best"]["value"] == 3
    assert past.trials()[0]["reason"] == "MaxSteps"
    assert (peak.ended()["best"]["value"], peak.status["best"]["step"]) == (5, 2)
    assert last.ended()["best"]["value"] == 2
    assert reach.ended()["best"]["value"] >= 4
    assert reach.condition("Complete")["reason"] == "GoalReached"
    assert len(reach.groups()) == 2


def test_a_value_reaches_the_program_unchanged(cluster, operator):
    cluster.add_nodes(1)
    value = """a b "c" 'd' $(HOME) $$ ${params.x}"""
    script = (
        'cd "$DIR"; printf "%s\\n" "$X" "$0" "$#" >seen; printf %s "$TRIALYARD_PARAMS" >json; echo score=1'
    )
    template = shell(cluster, script, args=["${params.x}", "--momentum=${params.momentum}"])
    inactive = {
        "name": "momentum",
        "type": "choice",
        "values": [1],
        "when": {"parameter": "x", "values": ["other"]},
    }
    parameters = [{"name": "x", "type": "choice", "values": [value, "other"]}, inactive]

    Job(cluster, template, parameters=parameters, search={"algorithm": "grid"}, maxTrials=1).ended()

    assert (cluster.dir / "seen").read_text().splitlines() == [value, value, "0"]
    assert json.loads((cluster.dir / "json").read_text()) == {"x": value}


def test_a_failure_says_why_and_fails_its_own_job_alone(cluster, operator):
    cluster.add_nodes(1, cpu=16)

    def job(name, script, spec=None, **template):
        return Job(cluster, shell(cluster, script, **template), name, **(spec or {"maxTrials": 1}))

    crash = job("crash", "echo ValueError: bad shape; exit 7", retries=1)
    silent = job("silent", "echo val_score=0.3 loss=2")
    unknown = job("unknown", "true", args=["${params.y}"])
    slow = job("slow", "sleep 600", timeout="1s", retries=3)
    mute = job("mute", "sleep 600", reportTimeout="1s")
    hungry = "exec python -c \"import time; held = b'x' * 200_000_000; time.sleep(600)\""
    greedy = job("greedy", hungry, bundles=[{"cpu": 1, "memory": "50Mi"}])
    doomed = job("doomed", "exit 1", {"maxTrials": 100, "parallelism": 1})
    limited = job(
        "limited",
        "echo score=1; exit $X",
        {"maxFailedTrials": 1, "parallelism": 1, **choices(0, 1, 2, 3, 4, 5)},
    )
    flaky = job("flaky", 'echo score=1; [ "$TRIALYARD_ATTEMPT" = 2 ]', retries=1)
    budget = job("budget", "echo score=1; sleep 600", {"maxTrials": 9, "parallelism": 1, "timeout": "1h"})

    def only_trial(job):
        job.ended("Failed")
        (trial,) = job.trials()
        return trial

    trial = only_trial(crash)
    assert (trial["attempt"], trial["exitCode"]) == (2, 7)
    assert "exit code 7" in trial["message"]
    assert "ValueError: bad shape" in crash.condition("Failed")["message"]
    trial = only_trial(silent)
    assert trial["reason"] == "NoMetric"
    assert "val_score, loss" in trial["message"]
    unknown.ended("Failed")
    assert "args[0]: ${params.y} names no parameter" in unknown.condition("Failed")["message"]
    assert (only_trial(slow)["reason"], slow.trials()[0]["attempt"]) == ("Timeout", 1)
    assert only_trial(mute)["reason"] == "ReportTimeout"
    assert only_trial(greedy)["reason"] == "OOMKilled"
    assert doomed.ended("Failed")["trials"]["failed"] == 5
    assert limited.ended("Failed")["trials"]["failed"] == 2
    assert flaky.ended()["trials"]["succeeded"] == 1
    budget.until(lambda status: "best" in status)
    budget.patch(timeout="1s")
    assert budget.ended()["trials"]["stopped"] == 1
    assert budget.condition("Complete")["reason"] == "Timeout"


def test_users_stop_delete_and_extend(cluster, operator):
    cluster.add_nodes(1)
    job = Job(
        cluster,
        shell(cluster, f'echo "$TRIALYARD_TRIAL" >> "$DIR/ran"; echo score=$X; {UNTIL_GO}'),
        maxTrials=4,
    )
    job.until_counts(running=4)
    wait_for(lambda: all("value" in trial for trial in job.trials()))
    stopped, deleted, evicted, _ = job.trials()

    cluster.patch("TrialGroup", stopped["name"], {"spec": {"stop": True}})
    cluster.delete("TrialGroup", deleted["name"])
    cluster.evict(evicted["pods"][0]["name"])
    job.until_counts(stopped=2)
    wait_for(lambda: job.trials()[1]["attempt"] == 2)
    go(cluster)
    assert job.ended()["trials"]["succeeded"] == 2
    assert job.trials()[1]["failures"] == 0

    operator.kill()
    job.patch(maxTrials=6)
    operator.start()
    assert (
        job.until(lambda status: status["done"] == 6 and status["phase"] == "Succeeded")["trials"]["stopped"]
        == 2
    )
    assert (cluster.dir / "ran").read_text().split().count(deleted["name"]) == 1


def test_deleting_a_job_removes_its_trials_and_pods(cluster, operator):
    cluster.add_nodes(1, cpu=2)
    job = Job(cluster, shell(cluster, "sleep 600"), maxTrials=4)
    job.until_counts(running=2)
    behind = Job(cluster, shell(cluster, "echo score=1", cpu=2), "behind", maxTrials=1)
    behind.until_waiting("ClusterBusy")

    cluster.delete("TuningJob", job.name)

    wait_for(lambda: not job.groups() and not job.pods())
    behind.ended()


def test_a_killed_operator_runs_no_trial_twice(cluster, operator):
    cluster.add_nodes(2, cpu=2)
    script = f'echo "$TRIALYARD_TRIAL $X" >> "$DIR/ran"; echo score=0; {UNTIL_GO}; sleep 0.3; echo score=$X'
    job = Job(cluster, shell(cluster, script), maxTrials=20)
    job.until_counts(running=4)

    for done in (0, 5, 10):
        wait_for(lambda done=done: sum(t.get("phase") == "Succeeded" for t in job.trials()) >= done)
        operator.kill()
        go(cluster)
        operator.start()

    assert job.ended()["trials"]["succeeded"] == 20
    ran = sorted(line.split() for line in (cluster.dir / "ran").read_text().splitlines())
    assert [[name, float(x)] for name, x in ran] == sorted([t["name"], t["value"]] for t in job.trials())
    assert {(t["attempt"], t["reports"]) for t in job.trials()} == {(1, 2)}


def test_tpe_goes_on_from_stored_trials(cluster, operator):
    cluster.add_nodes(1)
    search = {"algorithm": "tpe", "seed": 1, "startWith": [{"x": 0.25}]}
    job = Job(cluster, shell(cluster, "echo score=$X"), search=search, maxTrials=14, parallelism=2)
    job.ended()
    operator.kill()
    job.patch(maxTrials=24)
    operator.start()

    job.until(lambda status: status["done"] == 24)

    drawn = [trial["params"]["x"] for trial in job.trials()]
    assert drawn[0] == 0.25
    assert len(set(drawn)) == 24
    assert sorted(drawn[14:])[3] > 0.6


def test_the_goal_is_judged_on_the_value_that_stands(cluster, operator):
    cluster.add_nodes(1)
    script = 'for e in 1 2 3; do echo "epoch=$e score=0.99"; sleep 0.6; echo "epoch=$e score=0.$e"; done'
    job = Job(
        cluster,
        shell(cluster, script),
        objective={"metric": "score", "mode": "max", "goal": 0.95},
        maxTrials=1,
    )

    assert job.ended()["best"]["value"] == 0.3
    assert job.condition("Complete")["reason"] == "Completed"


def test_a_program_that_exited_unseen_has_succeeded_though_its_job_was_suspended(cluster, operator):
    cluster.add_nodes(1)
    job = Job(cluster, shell(cluster, f"{UNTIL_GO}; echo score=1"), maxTrials=2, parallelism=1)
    job.until_counts(running=1)
    operator.kill()
    go(cluster)
    wait_for(job.succeeded_pod)
    job.patch(suspend=True)

    operator.start()

    assert job.until(lambda status: status["phase"] == "Suspended")["trials"]["succeeded"] == 1
