"""A real ASHA job and a real PBT job, run and read by a user with rights in one restricted namespace."""

import csv
import io
import json
import os
import random
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.cli import manifests
from tests.cli.browser import chromium, opened
from tests.cli.commands import Terminal, one_line_failure, trialyard
from tests.harness import Cluster, wait_for
from tests.results import made_up_jobs
from trialyard.results.report.page import render


@pytest.fixture(scope="module")
def jobs(control_plane, tmp_path_factory):
    cluster = Cluster(*control_plane, tmp_path_factory.mktemp("finished"))
    try:
        restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        cluster.patch("Namespace", cluster.namespace, restricted)
        cluster.add_nodes(2, cpu=2)
        cluster.start_operator(forked=True)
        user = ("--kubeconfig", cluster.user_kubeconfig())
        parameters = [
            {"name": "lr", "type": "float", "min": 0.01, "max": 1, "log": True},
            {"name": "note", "type": "choice", "values": manifests.NOTES},
        ]
        asha = manifests.sdk_job(
            "asha", parameters=parameters, scheduler={"asha": {}}, maxTrials=30, maxSteps=9
        )
        pbt = manifests.sdk_job(
            "pbt", scheduler={"pbt": {"interval": 2, "synchronous": True}}, maxTrials=4, maxSteps=16
        )
        yield SimpleNamespace(
            cluster=cluster,
            user=user,
            asha=trialyard("run", manifests.write(cluster.dir / "asha.yaml", asha, manifests.CLAIM), *user),
            pbt=trialyard(*user, "run", manifests.write(cluster.dir / "pbt.yaml", pbt), "-o", "json"),
            read=lambda *args: trialyard(*args, *user).stdout,
            best=lambda name: cluster.get("TuningJob", name)["status"]["best"],
            volume=cluster.sandbox.volume_dir(cluster.namespace, "shared"),
        )
    finally:
        cluster.close()


def on_volume(jobs, path):
    return jobs.volume / path.removeprefix("/mnt/trialyard/")


def test_run_prints_plain_lines_and_then_the_best(jobs):
    output = jobs.asha.stdout
    assert output.startswith("PersistentVolumeClaim shared created\nTuningJob asha created\n")
    assert re.search(r"^\d\d:\d\d:\d\d  (Pending|Running)", output, re.MULTILINE)
    assert "30 of 30 trials done" in output
    assert f"Best trial: {jobs.best('asha')['trial']}" in output
    assert "\x1b" not in output


def test_run_with_json_prints_only_the_final_status(jobs):
    status = json.loads(jobs.pbt.stdout)
    assert (status["phase"], status["best"]) == ("Succeeded", jobs.best("pbt"))
    assert "TuningJob pbt created" in jobs.pbt.stderr


def test_running_a_file_again_reads_the_finished_job(jobs):
    assert "TuningJob asha unchanged" in jobs.read("run", jobs.cluster.dir / "asha.yaml")
    changed = manifests.write(jobs.cluster.dir / "changed.yaml", manifests.sdk_job("asha"))
    refusal = one_line_failure("run", changed, *jobs.user)
    assert "spec.parameters" in refusal and "--new" in refusal and "[" not in refusal


def test_two_jobs_side_by_side(jobs):
    page = jobs.read("report", "asha", "pbt", "--out", "-")
    assert all(jobs.best(name)["trial"] in page for name in ("asha", "pbt"))
    assert "Best score by steps" in page


def test_trials_in_every_format(jobs):
    listed = json.loads(jobs.read("trials", "asha", "-o", "json"))
    values = [trial["value"] for trial in listed]
    assert (len(listed), listed[0]["trial"]) == (30, jobs.best("asha")["trial"])
    assert listed == sorted(listed, key=lambda trial: (trial["phase"] != "Succeeded", -trial["value"]))

    wait_for(lambda: jobs.cluster.get("TuningJob", "asha")["status"]["swept"])
    [checkpoint] = filter(None, (trial["checkpoint"] for trial in listed))
    assert on_volume(jobs, checkpoint).is_dir()

    rows = list(csv.DictReader(io.StringIO(jobs.read("trials", "asha", "-o", "csv"))))
    assert [row["checkpoint"] for row in rows if row["checkpoint"]] == [checkpoint]
    assert [float(row["value"]) for row in rows] == values
    assert "'=1+1" in {row["params.note"] for row in rows}

    table = jobs.read("trials", "asha", "--phase", "stopped", "--where", "lr<0.1", "--sort", "-lr")
    chosen = [trial for trial in listed if trial["phase"] == "Stopped" and trial["params"]["lr"] < 0.1]
    chosen.sort(key=lambda trial: -trial["params"]["lr"])
    assert [line.split()[0] for line in table.splitlines()[1:]] == [trial["trial"] for trial in chosen]
    assert r"[bold]\x1b[2J&amp;" in table


def test_the_schedule_is_what_the_winner_s_weights_went_through(jobs):
    best = json.loads(jobs.read("best", "pbt", "-o", "json"))
    rates = [s["params"]["lr"] for s in best["schedule"] for _ in range(s["afterStep"], s["untilStep"])]
    assert json.loads((on_volume(jobs, best["checkpoint"]["path"]) / "rates").read_text()) == rates
    assert len(best["schedule"]) > 1
    assert "trained on this schedule" in jobs.read("best", "pbt")


def test_status_on_a_narrow_terminal(jobs):
    with (
        Terminal("status", "asha", *jobs.user) as plain,
        Terminal("status", "asha", *jobs.user, NO_COLOR="1") as grey,
    ):
        assert (plain.wait(), grey.wait()) == (0, 0)
        assert "\x1b[32mSucceeded" in plain.raw
        assert "\x1b" not in grey.raw
        assert jobs.best("asha")["trial"] in grey.text
        assert max(map(len, grey.text.splitlines())) <= 80


def test_a_finished_trial_s_whole_log_comes_from_the_volume(jobs):
    name = jobs.best("asha")["trial"]
    lines = [line.rstrip(" .") for line in jobs.read("logs", name).splitlines()]
    assert lines == [f"{name} trains step {step}" for step in range(1, 10)]
    wait_for(lambda: not jobs.cluster.list("Pod", "trialyard.dev/role=reader"))


def test_a_log_larger_than_a_kubelet_keeps_arrives_whole(jobs):
    trial = jobs.cluster.get("TrialGroup", jobs.best("pbt")["trial"])
    content = random.Random(0).randbytes(5 << 20)
    on_volume(jobs, trial["status"]["logPath"]).write_bytes(content)
    assert trialyard("logs", trial["metadata"]["name"], *jobs.user).stdout_bytes == content


def test_without_the_file_the_stored_last_lines_answer(jobs):
    name = json.loads(jobs.read("trials", "asha", "--phase", "Stopped", "-o", "json"))[-1]["trial"]
    on_volume(jobs, jobs.cluster.get("TrialGroup", name)["status"]["logPath"]).unlink()
    result = trialyard("logs", name, *jobs.user)
    assert "it is missing" in result.stderr
    assert result.stdout.startswith(f"{name} trains step 1")


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["status", "nothing"], "no TuningJob 'nothing' in namespace"),
        (["best", "../x"], "no TuningJob '../x' in namespace"),
        (["-n", "default", "report", "asha"], "may not get tuningjobs in namespace 'default'"),
        (["status", "asha", "-n", "team/a"], "'team/a' is not a namespace's name"),
        (["logs", "asha"], "'asha' is a job"),
        (["trials", "asha", "--sort", "scor"], "did you mean 'score'?"),
        (["report", "pbt", "--out", "/no/such/folder/r.html"], "No such file or directory"),
        (["status", "asha", "--context", "elsewhere"], "elsewhere"),
    ],
)
def test_a_mistake_gets_one_line(jobs, args, expected):
    assert expected in one_line_failure(*args, *jobs.user)


def test_as_a_kubectl_plugin_and_in_completion(jobs):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    kubectl = [jobs.cluster.sandbox.kubectl, "trialyard", "--help"]
    assert "Usage: kubectl trialyard" in subprocess.check_output(kubectl, env={"PATH": path}, text=True)
    words = f"trialyard --kubeconfig {jobs.user[1]} status a"
    env = {"_TRIALYARD_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "4"}
    assert trialyard(env=env).stdout == "plain,asha\n"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def report(jobs, name):
    path = jobs.cluster.dir / f"{name}.html"
    # Playwright's event loop holds this thread.
    jobs.cluster.trialyard("report", name, "--out", path, *jobs.user)
    return path


def drawn(page):
    return page.eval_on_selector_all(
        "section:has(.main-svg .trace, .parcoords .y-axis)", "all => all.map(s => s.id)"
    )


def test_the_asha_report(jobs, browser):
    path = report(jobs, "asha")
    steps = sum(
        trial["status"]["step"] for trial in jobs.cluster.list("TrialGroup", "trialyard.dev/job=asha")
    )
    for webgl in (True, False):
        with opened(browser, path, webgl) as page:
            assert drawn(page) == [
                "curves",
                "best",
                "steps",
                "timeline",
                "parallel",
                "against",
                "importance",
                "rungs",
            ]
            assert page.locator(".no-webgl").count() == 0
            assert ("Drag" in page.inner_text("#parallel .caption")) == webgl
            assert page.inner_text("#savings b").startswith(f"{30 * 9 - steps} (")
            assert page.locator("#curves .trace .point").count() == 30 + 1
            assert {"</script><img s…", "=1+1"} <= set(page.locator("#parallel text").all_text_contents())
            assert manifests.HOSTILE in page.inner_text("#leaders")
            assert page.locator("img, .warning").count() == 0


def test_the_pbt_report(jobs, browser):
    members = jobs.cluster.list("TrialGroup", "trialyard.dev/job=pbt")
    with opened(browser, report(jobs, "pbt")) as page:
        assert drawn(page) == [
            "curves",
            "best",
            "steps",
            "family",
            "timeline",
            "parallel",
            "against",
            "importance",
        ]
        assert page.locator("#family .trace .point").count() == sum(
            1 + m["status"]["exploits"] for m in members
        )
        page.locator("#family .trace .point").last.hover(force=True)
        assert "lr = " in wait_for(lambda: page.locator("#family .hovertext").all_text_contents())[0]
        page.check("#curves .log input")
        assert page.evaluate("document.querySelector('#curves .chart').layout.yaxis.type") == "log"


def test_a_report_of_5000_trials_draws_them_all_and_warns_of_a_short_grace(browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(
        render(
            *made_up_jobs.asha_job(5000, made_up_jobs.slow_starters_win, nodes=20, slots=10),
            made_up_jobs.CREATED,
        )
    )
    with opened(browser, path, webgl=False) as page:
        assert page.locator("#curves .trace .point").count() == 5001
        assert "Raise scheduler.asha.graceSteps" in page.inner_text(".warning")


def test_a_report_of_a_job_with_no_results_says_so():
    failed = made_up_jobs.trial(0, phase="Failed", reason="Error", history=[{"step": 1}])
    page = render(made_up_jobs.job(scheduler={"asha": {}}), [failed], made_up_jobs.CREATED)
    assert "No trial has reported a value yet." in page
