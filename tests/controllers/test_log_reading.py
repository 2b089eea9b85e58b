"""What the log parser finds, and what it doubts, reaches the job."""

from tests.controllers.jobs import UNTIL_GO, Job, go, shell
from tests.harness import wait_for


def test_headings_give_the_steps_and_a_doubt_becomes_a_condition(cluster, operator):
    cluster.add_nodes(1)
    script = 'for e in 2 4; do echo "Epoch $e/4"; echo "train score=0.9"; echo "val score=0.$e"; done'
    headed = Job(cluster, shell(cluster, script), "headed", maxTrials=1)
    objective = {"metric": "score", "mode": "max", "stepMetric": "epcoh"}
    misspelt = Job(cluster, shell(cluster, "echo '  score=1'"), "misspelt", objective=objective, maxTrials=1)

    status = headed.ended()
    assert [(point["step"], point["value"]) for point in headed.trials()[0]["history"]] == [
        (2, 0.2),
        (4, 0.4),
    ]
    assert "AmbiguousMetric" not in [condition["type"] for condition in status["conditions"]]
    assert misspelt.ended()["best"]["value"] == 1
    assert misspelt.condition("AmbiguousMetric")["reason"] == "StepNotFound"


def test_a_restarted_operator_remembers_the_header_and_judges_no_training_value(cluster, operator):
    cluster.add_nodes(1)
    rows = f'echo "epoch  score"; echo "1  0.1"; {UNTIL_GO}; echo "2  0.2"'
    table = Job(cluster, shell(cluster, rows), "table", maxTrials=1)
    both = f'echo "epoch 1 train score=0.9"; {UNTIL_GO}; echo "epoch 1 val score=0.3"'
    objective = {"metric": "score", "mode": "max", "goal": 0.8, "summary": "best"}
    goal = Job(cluster, shell(cluster, both), "goal", objective=objective, maxTrials=1)
    wait_for(lambda: sum(trial.get("step", 0) for job in (table, goal) for trial in job.trials()) == 2)

    operator.kill()
    go(cluster)
    operator.start()

    assert table.ended()["best"]["value"] == 0.2
    assert goal.ended()["best"]["value"] == 0.3
