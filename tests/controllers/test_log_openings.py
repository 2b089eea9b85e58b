"""Logs are opened one after another, and a trial loses nothing by waiting for its turn."""

import asyncio

from tests.controllers.jobs import UNTIL_GO, Job, go, shell
from tests.harness import wait_for
from trialyard.controllers.rate_limiter import RateLimiter

ONE_TURN_ONLY = """
from trialyard.controllers import log_follower

log_follower._RUNNING_LOG_SECONDS = 3600
"""


def test_queues_take_turns_and_those_who_left_are_skipped():
    async def order():
        limiter, passed = RateLimiter(0), []
        turns = {name: limiter.join(name[0]) for name in ("a1", "a2", "a3", "a4", "a5", "b1", "b2")}
        assert [name for name, turn in turns.items() if turn.done()] == ["a1"]
        turns.pop("a3").cancel()
        for name, turn in turns.items():
            turn.add_done_callback(lambda _, name=name: passed.append(name))
        await asyncio.gather(*turns.values())
        await limiter.join("a")
        return passed

    assert asyncio.run(order()) == ["a1", "a2", "b1", "b2", "a4", "a5"]


def test_a_log_that_waits_for_its_turn_is_not_silent_and_is_read_at_the_end(cluster):
    cluster.add_nodes(1)
    cluster.start_operator(prelude=ONE_TURN_ONLY)
    script = f"echo score=0.5; {UNTIL_GO}"
    Job(cluster, shell(cluster, script), "first", maxTrials=1)
    wait_for(lambda: cluster.logs_followed() == 1)

    queued = Job(cluster, shell(cluster, script, reportTimeout="1s"), "queued", maxTrials=1)
    queued.until_counts(running=1)
    Job(cluster, shell(cluster, "sleep 600", timeout="3s"), "clock", maxTrials=1).ended("Failed")

    [trial] = queued.trials()
    assert (trial["phase"], trial.get("value")) == ("Running", None)
    go(cluster)
    assert queued.ended()["best"]["value"] == 0.5


def test_every_log_is_opened_again_after_a_restart(cluster, operator):
    cluster.add_nodes(15, cpu=10, simulated=True)
    Job(cluster, shell(cluster, "true"), maxTrials=150)
    wait_for(lambda: cluster.logs_followed() == 150, 120)

    operator.kill()
    wait_for(lambda: not cluster.logs_followed())
    operator.start()

    wait_for(lambda: cluster.logs_followed() == 150, 120)
