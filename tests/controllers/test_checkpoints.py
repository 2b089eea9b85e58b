"""PBT, promotion and suspension: all that pauses a trial and takes it up again."""

from collections import Counter

import pytest

from tests.controllers.jobs import SHARED, Job, choices, example, sdk, shell, trained
from tests.harness import wait_for

STORED = {"storage": SHARED}
# Trains through the variables alone. Its score is the sum of $X over its steps.
INTERVAL = """
total=0; [ -z "$TRIALYARD_RESTORE_DIR" ] || total=$(cat "$TRIALYARD_RESTORE_DIR/total")
for step in $(seq $((TRIALYARD_START_STEP + 1)) "$TRIALYARD_UNTIL_STEP"); do
  total=$((total + X)); echo "score=$total"; echo "$TRIALYARD_TRIAL $step" >> "$DIR/steps"
done
echo $total > "$TRIALYARD_CHECKPOINT_DIR/total"
"""


@pytest.fixture
def volume(cluster):
    return cluster.add_claim()


def checkpoints(volume):
    return sorted(f"/mnt/trialyard/{path.relative_to(volume)}" for path in volume.glob("*/checkpoints/*/*"))


def starting_with(*values):
    return {"search": {"seed": 1, "startWith": [{"x": x} for x in values]}, "maxTrials": len(values)}


def test_pbt_solves_the_toy_problem_where_fifo_does_not(cluster, operator):
    cluster.add_nodes(1)
    for manifest in (*example("toy/pbt.yaml"), *example("toy/fifo.yaml")):
        cluster.apply(manifest)

    assert Job(cluster, name="toy-pbt").ended()["best"]["value"] > 1.19
    assert Job(cluster, name="toy-fifo").ended()["best"]["value"] < 0.4


@pytest.mark.parametrize("synchronous", [False, True])
def test_a_replaced_member_trains_on_from_its_donor_in_its_own_process(
    cluster, operator, volume, synchronous
):
    cluster.add_nodes(1)
    scheduler = {"pbt": {"interval": 2, "resampleProbability": 0, "synchronous": synchronous}}
    job = Job(
        cluster,
        sdk(cluster, 1, STORED, seconds=0.1),
        scheduler=scheduler,
        maxSteps=30,
        **starting_with(0.5, 0.4, 0.3, 0.01),
    )
    most_on_disk = 0

    def ended(status):
        nonlocal most_on_disk
        most_on_disk = max(most_on_disk, len(checkpoints(volume)))
        return status.get("swept")

    status = job.until(ended)

    steps, trials = trained(cluster), job.trials()
    assert status["trials"]["succeeded"] == 4
    member = next(trial for trial in reversed(trials) if trial["lineage"])
    exploit = member["lineage"][0]
    first = next(step for step in steps if step["trial"] == member["name"] and step["changed"])
    given = [s["weights"] for s in steps if (s["trial"], s["step"]) == (exploit["donor"], exploit["step"])]
    assert first["weights"][:-1] in given
    assert (first["step"], first["x"]) == (exploit["step"] + 1, exploit["params"]["x"])
    assert first["x"] / first["weights"][-2][1] in (pytest.approx(0.8), pytest.approx(1.2))
    if synchronous:
        assert len({(step["trial"], step["pid"]) for step in steps}) == 4
    assert len({step["pid"] for step in steps}) == 4
    assert most_on_disk <= 4 * 4
    assert checkpoints(volume) == [status["best"]["checkpoint"]["path"]]
    assert len(list(volume.glob("*/trials/*"))) == 4


def test_a_population_takes_turns_and_its_barrier_survives_a_failure(cluster, operator, volume):
    cluster.add_nodes(1, cpu=2)
    template = sdk(cluster, 1, STORED, fail_with=0.9, fail_at=3)
    population = starting_with(0.9, 0.4, 0.3, 0.2, 0.1)
    job = Job(
        cluster, template, scheduler={"pbt": {"interval": 2, "synchronous": True}}, maxSteps=6, **population
    )

    status = job.ended()

    assert (status["trials"]["succeeded"], status["trials"]["failed"]) == (4, 1)
    assert "takes turns" in status["note"]
    assert "this one diverged" in job.trials()[0]["message"]
    intervals = [(step["step"] - 1) // 2 for step in trained(cluster)]
    assert intervals == sorted(intervals)


def test_asynchronous_members_take_turns_in_one_pod(cluster, operator, volume):
    cluster.add_nodes(1, cpu=1)
    job = Job(
        cluster,
        sdk(cluster, 1, STORED),
        scheduler={"pbt": {"interval": 2}},
        maxSteps=8,
        **starting_with(0.1, 0.2, 0.3),
    )

    assert job.ended()["trials"]["succeeded"] == 3

    steps = trained(cluster)
    assert [(step["x"], step["step"]) for step in steps[:6]] == [
        (x, step) for x in (0.1, 0.2, 0.3) for step in (1, 2)
    ]
    assert len({step["pid"] for step in steps}) == 1


def test_promotion_with_room_for_one_trains_no_step_twice(cluster, operator, volume):
    cluster.add_nodes(1, cpu=2)
    spec = {
        "scheduler": {"asha": {"promotion": True}},
        "maxSteps": 9,
        "parallelism": 1,
        **choices(3, 1, 2, 5, 4),
    }
    with_sdk = Job(cluster, sdk(cluster, 1, STORED), "sdk", **spec)
    without = Job(cluster, shell(cluster, INTERVAL, **STORED), "shell", **spec)

    for job in (with_sdk, without):
        status = job.until(lambda status: status.get("swept"))
        assert (status["best"]["value"], status["best"]["step"]) == (45, 9)
        assert (status["trials"]["succeeded"], status["trials"]["stopped"]) == (1, 4)

    steps = [f"{step['trial']} {step['step']}" for step in trained(cluster)]
    steps += (cluster.dir / "steps").read_text().splitlines()
    assert set(Counter(steps).values()) == {1}
    assert checkpoints(volume) == sorted(
        job.status["best"]["checkpoint"]["path"] for job in (with_sdk, without)
    )


def test_pbt_in_any_language(cluster, operator, volume):
    cluster.add_nodes(1, cpu=8)
    spec = {"scheduler": {"pbt": {"interval": 2}}, "maxSteps": 8, **starting_with(50, 1)}
    spec["parameters"] = [{"name": "x", "type": "int", "min": 1, "max": 100}]
    job = Job(cluster, shell(cluster, INTERVAL, storage={**SHARED, "keep": "all"}), **spec)
    forgetful = Job(
        cluster, shell(cluster, "echo score=1", storage={**SHARED, "keep": "none"}), "forgetful", **spec
    )

    job.until(lambda status: status.get("swept"))

    strong, weak = job.trials()
    assert weak["lineage"][0]["donor"] == strong["name"]
    assert weak["value"] > 8
    assert forgetful.until(lambda status: status.get("swept"))["phase"] == "Failed"
    assert {trial["reason"] for trial in forgetful.trials()} == {"NoCheckpoint"}
    assert checkpoints(volume) == [strong["checkpoint"]["path"], weak["checkpoint"]["path"]]


def test_suspension_and_eviction_resume_from_the_last_step(cluster, operator, volume):
    cluster.add_nodes(1, cpu=2)
    job = Job(cluster, sdk(cluster, 1, STORED, seconds=0.2), maxSteps=40, maxTrials=2)
    wait_for(lambda: len({step["trial"] for step in trained(cluster)}) == 2)

    job.patch(suspend=True)
    cluster.kubectl("wait", "--for=condition=Suspended", "tj/job", "--timeout=60s")
    assert job.status["trials"]["paused"] == 2
    wait_for(lambda: not job.pods())
    before = len(trained(cluster))
    job.patch(suspend=False)
    name = wait_for(lambda: trained(cluster)[before:])[0]["trial"]
    cluster.evict(cluster.get("TrialGroup", name)["status"]["pods"][0]["name"])

    assert job.ended()["trials"]["succeeded"] == 2
    assert sorted((trial["attempt"], trial["failures"]) for trial in job.trials()) == [(2, 0), (3, 0)]
    assert Counter(step["step"] for step in trained(cluster)) == dict.fromkeys(range(1, 41), 2)


def test_training_goes_on_while_the_operator_is_away(cluster, operator, volume):
    cluster.add_nodes(1)
    job = Job(
        cluster,
        sdk(cluster, 1, STORED, seconds=0.25),
        scheduler={"pbt": {"interval": 4}},
        maxSteps=160,
        maxTrials=3,
    )
    job.until(lambda status: status["trials"]["running"] == 3 and status.get("best", {}).get("step", 0) > 4)

    operator.kill()
    before = len(trained(cluster))
    # Three members at four steps a second: half a minute of training.
    wait_for(lambda: len(trained(cluster)) >= before + 3 * 4 * 30, 120)
    operator.start()

    assert job.ended()["trials"]["succeeded"] == 3
    steps = trained(cluster)
    assert {trial["name"]: trial["reports"] for trial in job.trials()} == Counter(
        step["trial"] for step in steps
    )
    assert len({step["pid"] for step in steps}) == 3


def test_helper_containers_pass_quotas_and_limit_ranges(cluster, operator, volume):
    cluster.add_nodes(1)
    core = {"apiVersion": "v1", "metadata": {"name": "rules"}}
    least = {"type": "Container", "min": {"cpu": "100m", "memory": "32Mi"}}
    cluster.apply(
        {**core, "kind": "LimitRange", "spec": {"limits": [{**least, "default": {"memory": "64Mi"}}]}}
    )
    cluster.apply({**core, "kind": "ResourceQuota", "spec": {"hard": {"limits.memory": "1Gi"}}})
    wait_for(lambda: cluster.get("ResourceQuota", "rules")["status"].get("used"))
    spec = {"scheduler": {"asha": {"promotion": True}}, "maxSteps": 3, **choices(1, 2)}

    status = Job(cluster, shell(cluster, INTERVAL, **STORED), **spec).until(
        lambda status: status.get("swept")
    )

    assert status["best"]["value"] == 6
    assert checkpoints(volume) == [status["best"]["checkpoint"]["path"]]


def test_a_service_does_not_outstay_the_ranks_that_were_told_to_stop(cluster, operator):
    cluster.add_nodes(1)
    bundles = [{"cpu": 1}, {"name": "loader", "cpu": 1, "service": True, "command": ["sleep", "600"]}]
    template = sdk(cluster, 1, {"bundles": bundles})
    job = Job(cluster, template, scheduler={"asha": {}}, maxSteps=3, parallelism=1, **choices(2, 1))

    assert job.ended(timeout=90)["trials"]["stopped"] == 1
    assert not cluster.list("Service")
