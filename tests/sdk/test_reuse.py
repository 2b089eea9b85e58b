"""A process takes another trial only if nothing in it can have gone stale."""

import json

import pytest

READ = 'json.loads(os.environ["TRIALYARD_PARAMS"])'


def assign_two(operator):
    for name in ("t0", "t1"):
        params = {"lr": 0.5, "width": 3}
        operator.assign(name, params=params, variables={"TRIALYARD_PARAMS": json.dumps(params)})


def run(operator, before, body, **env):
    assign_two(operator)
    source = f"import json\n{before}\ndef train(trial):\n    {body}\nrun(train, defaults={{'other': 1}})"
    return operator.run(source, TRIALYARD_PARAMS='{"lr": 0.5, "width": 3}', TRIALYARD_SEED="1", **env)


@pytest.mark.parametrize(
    ("before", "body", "cause"),
    [
        (f"P = {READ}", "P['lr']", "uses TRIALYARD_PARAMS"),
        (f"P = {READ}", "P['lr'], trial.params['width']", "uses TRIALYARD_PARAMS"),
        (f"P = {READ}", "P['lr'], json.dumps(trial.params)", "uses TRIALYARD_PARAMS"),
        ("SEED = os.getenv('TRIALYARD_SEED')", "dict(trial.params)", "uses TRIALYARD_SEED"),
        (
            "S = [os.getenv(f'TRIALYARD_{name}') for name in ['SEED']]",
            "dict(trial.params)",
            "uses TRIALYARD_ ",
        ),
        ("import settings", "dict(trial.params)", "settings.py uses TRIALYARD_SEED"),
        ("", "import settings; dict(trial.params)", "settings.py uses TRIALYARD_SEED"),
        ("LR = os.getenv('SET_BY_A_START_SCRIPT')", "trial.params['width']", "did not read lr from"),
        ("", "pass", "did not read lr, width from"),
    ],
)
def test_a_process_that_may_hold_one_trials_values_ends_with_it(operator, before, body, cause):
    settings = "import os\ndef load():\n    return os.environ['TRIALYARD_SEED']\nSEED = load()\n"
    (operator.volume / "settings.py").write_text(settings)
    assert cause in run(operator, before, body)
    [finished] = operator.finished
    assert not finished["error"]
    assert not any(request["reusable"] for _, request in operator.requests)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "p = trial.params; p['lr'], p.get('width')"),
        ("DATA = os.getenv('TRIALYARD_CONF_DIR')", "dict(**trial.params), os.environ['TRIALYARD_SEED']"),
        ("HELP = 'Reads TRIALYARD_PARAMS'", "dict(trial.params)"),
        ("", "trial.params['lr'], trial.name == 't0' and trial.params['width']"),
    ],
)
def test_an_ordinary_program_stays_warm(operator, before, body):
    run(operator, before, body)
    assert [finished["reusable"] for finished in operator.finished] == [True, True]


@pytest.mark.parametrize(
    ("body", "unread"),
    [
        ("print(trial.params); trial.params['other']", ["lr", "width"]),
        ("trial.params['lr']", ["width"]),
        ("dict(trial.params)", []),
        ("pass", None),
        (f"trial.params['lr'], {READ}['width']", None),
    ],
)
def test_parameters_that_were_not_read_are_named_where_that_is_known(operator, body, unread):
    run(operator, "", body)
    assert operator.finished[0].get("unread") == unread
