"""Random events, repeats and restarts, checked as the fault test checks a real cluster."""

import copy

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.model.simulation import MAX_STEPS, Simulation, score
from trialyard.model.leaving import Preempted
from trialyard.model.workload_checks import SpecAnswered

ENDED = ("Succeeded", "Stopped", "Failed")
JOBS = [
    {"scheduler": {"asha": {"reductionFactor": 2}}},
    {"scheduler": {"asha": {"reductionFactor": 2}}, "room": 4},
    {"scheduler": {"asha": {"reductionFactor": 2}}, "sdk": False},
    {"scheduler": {"asha": {"reductionFactor": 2, "promotion": True}}},
    {"scheduler": {"median": {"graceSteps": 1, "minTrials": 1}}},
    {"scheduler": {"pbt": {"interval": 2}}},
    {"scheduler": {"pbt": {"interval": 2}}, "room": 4},
    {"scheduler": {"pbt": {"interval": 2, "synchronous": True}}},
    {"maxTrials": 6},
    {"scheduler": {"asha": {"reductionFactor": 2}}, "maxTrials": None, "maxTotalSteps": 24},
    {"scheduler": {"asha": {"reductionFactor": 2, "promotion": True}}, "maxTrials": 6, "maxTotalSteps": 20},
    {"scheduler": {"asha": {"reductionFactor": 2, "promotion": True}}, "confirm": {"top": 2, "seeds": 2}},
    {"objective": {"metric": "score", "mode": "max", "others": [{"metric": "size", "mode": "min"}]}},
]
PICK = st.integers(0, 11)


def pick(items, number):
    return list(items)[number % len(items) :][:1] if items else []


class Lives(RuleBasedStateMachine):
    @initialize(job=st.sampled_from(JOBS), seed=st.integers(0, 50))
    def begin(self, job, seed):
        self.cluster, self.ended = Simulation(**job, search={"seed": seed}), {}
        self.cluster.measure = lambda x, step: {"size": x}
        self.unrecorded = False
        self.restarts_trials = "pbt" in job.get("scheduler", {})

    @rule(count=st.integers(1, 4))
    def all_goes_well(self, count):
        for _ in range(count):
            self.cluster.round()

    @rule(step=st.sampled_from(["plan", "check_job", "delete_pods", "restart", "restart"]))
    def the_operator(self, step):
        getattr(self.cluster, step)()

    @rule(steps=st.lists(st.sampled_from(["read_log", "decide", "write", "act"]), max_size=4), number=PICK)
    def part_of_a_pass(self, steps, number):
        for step in steps:
            for trial in pick(self.cluster.job.trials.values(), number):
                getattr(self.cluster, step)(trial)

    @rule(steps=st.lists(st.sampled_from(["run", "ask"]), max_size=8), number=PICK, restart=st.booleans())
    def a_program_runs_ahead(self, steps, number, restart):
        for name in pick(self.cluster.processes, number):
            for step in steps:
                getattr(self.cluster, step)(name)
        if restart:
            self.cluster.restart()

    @rule(steps=st.integers(1, 3), backwards=st.booleans())
    def all_run_ahead_and_a_new_operator_hears_them_in_another_order(self, steps, backwards):
        cluster = self.cluster
        names = sorted(cluster.processes, reverse=backwards)
        for name in names * steps:
            cluster.run(name)
            cluster.ask(name)
        cluster.restart()
        for name in reversed(names):
            cluster.ask(name)

    @rule(number=PICK, steps=st.integers(1, MAX_STEPS))
    def a_program_trains_on_unheard_and_the_operator_dies_as_it_catches_up(self, number, steps):
        cluster = self.cluster
        for name in pick(cluster.processes, number):
            for _ in range(steps):
                cluster.run(name)
                cluster.give_up_waiting(name)
            cluster.send_some(name)
            for trial in list(cluster.job.trials.values()):
                cluster.write(trial)
            cluster.restart()

    @rule(number=PICK)
    def a_pod_is_lost(self, number):
        for name in pick(self.cluster.processes, number):
            self.cluster.evict(name)

    @rule(number=PICK)
    def room_is_taken_back(self, number):
        for trial in pick(self.cluster.job.trials.values(), number):
            self.cluster.apply(Preempted(trial, "for another job", 30))
            once = trial.status.to_json()
            self.cluster.apply(Preempted(trial, "a repeat", 30))
            assert trial.status.to_json() == once

    @rule(restart=st.booleans())
    def ended_trials_are_tidied_up(self, restart):
        cluster = self.cluster
        for name, group in list(cluster.groups.items()):
            if group.get("status", {}).get("phase") in ENDED:
                cluster.delete_group(name)
                # Its job is written within half a second, and only the best cannot wait that long.
                self.unrecorded |= restart and not cluster.job.trial_named(name).recorded
        if restart:
            cluster.restart()

    @rule()
    def a_backup_is_restored(self):
        self.cluster.write_job()
        self.cluster.restore()

    @precondition(lambda self: self.cluster.job.total < 7 and not self.unrecorded)
    @rule(creates_pods=st.booleans())
    def it_ends_and_is_extended_and_the_operator_dies_before_it_stores_that(self, creates_pods):
        cluster = self.cluster
        cluster.edit(suspend=False)
        cluster.finish()
        cluster.edit(maxTrials=cluster.job.total + 1)
        cluster.apply(SpecAnswered())
        cluster.plan()
        for trial in list(cluster.job.trials.values()):
            cluster.decide(trial)
            if creates_pods:
                cluster.act(trial)
        cluster.restart()

    @rule(suspend=st.booleans())
    def suspension(self, suspend):
        self.cluster.edit(suspend=suspend)

    @invariant()
    def what_is_stored_was_reported_and_an_end_is_final(self):
        cluster = self.cluster
        for name, status in cluster.statuses().items():
            if name in cluster.tidied and self.unrecorded:
                # It may run again.
                continue
            points = {(point["step"], point["value"]) for point in status.get("history", ())}
            assert points <= cluster.reported[name]
            if status.get("phase") in ENDED:
                final = {key: value for key, value in status.items() if key != "successor"}
                assert self.ended.setdefault(name, copy.deepcopy(final)) == final
            elif checkpoint := status.get("checkpoint"):
                assert checkpoint["path"].removeprefix("/mnt/trialyard/") in cluster.volume
            if status.get("leaving", status).get("reason") == "EarlyStopped":
                assert (status["attempt"], status["step"]) not in cluster.went_on[name], "a late stop"

    def teardown(self):
        if not hasattr(self, "cluster"):
            return
        cluster = self.cluster
        cluster.edit(suspend=False)
        status = cluster.finish()
        self.what_is_stored_was_reported_and_an_end_is_final()
        trials = cluster.statuses()
        if cluster.job.spec.max_total_steps:
            self._check_steps(status)
            return
        assert (status["phase"], status["done"]) == ("Succeeded", status["total"])
        assert status["total"] == cluster.job.total + 2 * len(cluster.job.points)
        assert {each["phase"] for each in trials.values()} <= {"Succeeded", "Stopped"}
        assert not any(each["failures"] for each in trials.values())
        for each in trials.values():
            assert each["phase"] == "Stopped" or each["step"] == MAX_STEPS
            if not self.restarts_trials:
                assert [point["step"] for point in each["history"]] == list(range(1, each["step"] + 1))
        best = status["best"]
        if cluster.job.spec.confirm:
            means = [score(point["params"]["x"], MAX_STEPS) for point in status["confirmation"]["points"]]
            assert best["confirmed"] == {"mean": max(means), "stddev": 0, "seeds": 2}
        assert best["value"] == max(each["value"] for each in trials.values() if each["phase"] == "Succeeded")
        assert self.unrecorded or status["trials"]["succeeded"] == sum(
            each["phase"] == "Succeeded" for each in trials.values()
        )
        if cluster.sdk:
            kept = {
                each["checkpoint"]["path"].removeprefix("/mnt/trialyard/"): (
                    each["step"],
                    each.get("values", {}).get("score", best["value"]),
                )
                for each in (best, *status.get("front", ()))
            }
            assert kept.items() <= cluster.volume.items()
            assert self.unrecorded or cluster.volume == kept
        cluster.until(lambda: not cluster.processes)

    def _check_steps(self, status):
        """Steps are lost with their pods here, so a trial that had the budget's last steps may not finish."""
        cluster = self.cluster
        assert status["done"] == status["total"]
        stored = sum(each.get("totalSteps", 0) for each in cluster.statuses().values())
        assert self.unrecorded or stored <= status["totalSteps"] <= cluster.trained.total()
        assert status["totalSteps"] <= cluster.job.spec.max_total_steps + MAX_STEPS * cluster.room
        cluster.until(lambda: not cluster.processes)


TestLives = Lives.TestCase
TestLives.settings = settings(
    derandomize=True,
    max_examples=150,
    stateful_step_count=40,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    # Shrinking takes minutes, and the steps that are printed replay a failure as they are.
    phases=[Phase.generate],
)
