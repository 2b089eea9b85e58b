"""What the log parser finds, and what it doubts, reaches the job."""

from tests.controllers.jobs import Job, shell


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
