"""A budget of steps, constraints, a front, `confirm` and `learnFrom`, from program to command."""

import json
from collections import defaultdict

import pytest

from tests.cli.commands import trialyard
from tests.controllers.jobs import SHARED, Job, choices, shell
from tests.controllers.test_winner import python, weights

BOUNDED = {"metric": "score", "mode": "max", "constraints": [{"metric": "ms", "max": 20}]}
# The first run of 0.3 is lucky, and 0.9 is too slow.
PRINTS = """
score=$X; [ $X = 0.3 ] && mkdir "$DIR/lucky" && score=0.8
echo "$X $TRIALYARD_SEED" >> "$DIR/seeds"
for step in 1 2; do echo "step=$step score=$score size=$X"; done
[ $X = 0.9 ] && echo "ms: 31" || echo "ms: 5"
"""
# Its second step scores best, and turns out to be too slow.
REPORTS = """
def train(trial):
    for step in trial.steps():
        score, ms = [(0.1, 5), (0.4, 25), (0.2, 5), (0.15, 5)][step - 1]
        save = lambda folder: (folder / "w").write_text(str(step))
        trial.report({"score": score + trial.params["x"] / 10}, save)
        trial.report({"ms": ms})
run(train)
"""


def test_one_job_confirms_its_winner_and_the_next_learns_from_it(cluster, operator):
    cluster.add_nodes(1, cpu=16)
    volume, where = cluster.add_claim(), ("--kubeconfig", cluster.kubeconfig, "-n", cluster.namespace)
    wider = choices(0.3, 0.5, 0.9, 0.2, 0.7, 0.8)
    wider["search"]["learnFrom"] = ["first", "frist"]
    template = python(cluster, REPORTS, storage=SHARED)
    second = Job(
        cluster, template, "second", objective=BOUNDED | {"summary": "best"}, maxSteps=4, maxTrials=1, **wider
    )
    second.until(lambda status: status["conditions"])
    assert second.condition("CannotLearn")["reason"] == "JobNotFound"

    objective = BOUNDED | {"others": [{"metric": "size", "mode": "min"}]}
    spec = {"maxSteps": 2, "maxTotalSteps": 9, "confirm": {"top": 2, "seeds": 2}}
    first = Job(
        cluster,
        shell(cluster, PRINTS),
        "first",
        objective=objective,
        **spec,
        **choices(0.3, 0.5, 0.9, 0.2, 0.7),
    )
    status = first.ended()

    assert status["best"]["params"] == {"x": 0.5}
    assert status["best"]["confirmed"] == {"mean": 0.5, "stddev": 0, "seeds": 2}
    assert (status["totalSteps"], status["done"], first.condition("Complete")["reason"]) == (
        8,
        8,
        "StepsSpent",
    )
    assert [each["values"] for each in status["front"]] == [
        {"score": 0.8, "size": 0.3},
        {"score": 0.2, "size": 0.2},
    ]
    names = [group["metadata"]["name"] for group in first.groups()]
    labels = [group["metadata"]["labels"].get("trialyard.dev/confirms") for group in first.groups()]
    assert labels == [None] * 4 + [names[0]] * 2 + [names[1]] * 2
    seeds = defaultdict(set)
    for x, seed in map(str.split, (cluster.dir / "seeds").read_text().splitlines()):
        seeds[x].add(seed)
    assert (len(seeds["0.3"] | seeds["0.5"]), len(seeds["0.3"] & seeds["0.5"])) == (4, 2)
    for command in ("status", "best"):
        said = trialyard(command, "first", *where).stdout
        assert "0.5 ± 0 over 2 seeds" in said and "Front: 2 trials" in said and "noise" not in said
    assert (
        json.loads(trialyard("best", "first", "-o", "json", *where).stdout)["front"][0]["trial"] == names[0]
    )

    second.until(lambda status: "first" not in status["conditions"][0]["message"])
    assert "frist" in second.condition("CannotLearn")["message"] and not second.groups()
    second.patch(search={"learnFrom": ["first"]})
    status = second.ended()
    assert (status["best"]["params"], status["best"]["step"], weights(volume, status)) == ({"x": 0.7}, 3, "3")
    assert status["best"]["value"] == pytest.approx(0.27)

    cluster.delete("TuningJob", "first")
    operator.kill()
    operator.start()
    second.patch(maxTrials=5)
    second.until(lambda status: status["done"] == 2 and status["phase"] == "Succeeded")
    assert [group["spec"]["params"]["x"] for group in second.groups()] == [0.7, 0.8]
    assert f"{names[1]} of the earlier job first is better" in trialyard("best", "second", *where).stdout
