"""No value of `env` reaches what people pass round."""

import json
import os
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.results import made_up_jobs as made_up
from trialyard.results.best import best_json, best_trial_of
from trialyard.results.report.page import render

ECHO = "import json, os, sys; print(json.dumps([sys.argv[1:], os.environ['RATE'], os.environ['BOTH']]))"
BEST = {"trial": "job-1", "value": 1, "step": 27, "params": {"lr": 0.01}}


def job_with(secret, **status):
    template = {
        "image": "i",
        "command": [sys.executable, "-c", ECHO],
        "args": ["--key=$(KEY)!", "$(OF_POD)", "$(odd.name)"],
        "env": [
            {"name": "KEY", "value": f"{secret}1"},
            {"name": "URL", "value": f"https://{secret}2/${{params.lr}}"},
            {"name": "odd.name", "value": f"{secret}3"},
            {"name": "RATE", "value": "${params.lr}"},
            {"name": "BOTH", "value": "$(KEY) $(RATE)"},
        ],
        "bundles": [{"cpu": 1, "env": [{"name": "OF_BUNDLE", "value": f"{secret}4"}]}],
        "podTemplate": {
            "spec": {"containers": [{"name": "trial", "env": [{"name": "OF_POD", "value": f"{secret}5"}]}]}
        },
    }
    return made_up.job({"best": BEST, **status}, trialTemplate=template)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(st.characters(min_codepoint=32, max_codepoint=300, exclude_characters="$"), max_size=8))
def test_best_json_names_every_variable_and_holds_no_value(ending):
    job = job_with(f"s3cr3t{ending}")
    answer = best_json(job, best_trial_of(job, []))

    assert "s3cr3t" not in json.dumps(answer)
    named = {name for name, value in answer["programs"][0]["env"].items() if value is None}
    assert named == {"KEY", "URL", "odd.name", "OF_BUNDLE", "OF_POD"}


def test_the_line_takes_the_values_from_the_reader_s_environment():
    job = job_with("s3cr3t")
    own = {"KEY": "my 'key'", "OF_POD": "$pod", "odd.name": "odd"}

    def output(line, **env):
        return json.loads(subprocess.check_output(["bash", "-c", line], env=os.environ | env))

    assert output(best_trial_of(job, []).programs[0].line, **own) == [
        ["--key=my 'key'!", "$pod", "odd"],
        "0.01",
        "my 'key' 0.01",
    ]
    assert output(best_trial_of(job, [], env_values=True).programs[0].line)[0][0] == "--key=s3cr3t1!"


def test_a_message_that_repeats_a_value_has_its_name_in_the_report():
    # Long enough to be shortened, with the cut inside the value.
    said = f"{'.' * 190}s3cr3t-key-1 was refused{'.' * 300}"
    ended = {"type": "Failed", "status": "True", "reason": "Error", "message": said, "lastTransitionTime": ""}
    job = job_with("s3cr3t-key-", phase="Failed", conditions=[ended])
    trials = [
        made_up.trial(0, phase="Failed", reason="Error", message="401 for s3cr3t-key-4"),
        made_up.trial(1, BEST["params"], phase="Succeeded", value=1, step=27),
    ]

    page = render(job, trials, made_up.CREATED)

    assert "s3cr3t" not in page
    assert "401 for $OF_BUNDLE" in page
