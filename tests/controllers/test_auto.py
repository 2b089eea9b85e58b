"""`auto` with real pods: who is paused, and who is only stopped."""

from collections import Counter

from tests.controllers.jobs import SHARED, Job, sdk, shell, trained

AUTO = {"search": {"algorithm": "auto", "seed": 3}, "maxSteps": 16, "maxTrials": 12}
BY_LOG = 'for step in $(seq 16); do echo "step=$step score=$X"; sleep 0.1; done'


def ends(job):
    return Counter(attempt["reason"] for trial in job.trials() for attempt in trial["attempts"])


def test_only_a_program_that_saves_and_restores_is_paused(cluster):
    cluster.add_nodes(1, cpu=8)
    cluster.add_claim()
    cluster.start_operator(forked=True)
    stored = {"storage": SHARED}
    resumes = Job(cluster, sdk(cluster, template=stored, seconds=0.1), "resumes", **AUTO)
    forgets = Job(cluster, sdk(cluster, template=stored, restores=False), "forgets", parallelism=1, **AUTO)
    by_log = Job(cluster, shell(cluster, BY_LOG, **stored), "by-log", parallelism=3, **AUTO)

    for job in (resumes, forgets, by_log):
        best = job.ended()["best"]
        assert best["step"] == 16
        assert best["params"]["x"] > 0.8
        assert all(trial["message"] for trial in job.trials() if trial["phase"] == "Stopped")
    assert ends(resumes)["AtRung"]
    assert ends(forgets)["EarlyStopped"] and not ends(forgets)["AtRung"]
    assert {trial["attempt"] for job in (forgets, by_log) for trial in job.trials()} == {1}
    # No step was trained twice, or on weights that lacked an earlier one.
    steps = trained(cluster)
    assert len({(each["trial"], each["step"]) for each in steps}) == len(steps)
    assert all(len(each["weights"]) == each["step"] for each in steps)
