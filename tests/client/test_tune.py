"""`trialyard.tune`, and what it refuses before anything is started."""

import functools
import json
import runpy
import subprocess
import sys

import pytest

import trialyard
from tests.cli.commands import as_user
from tests.cli.conftest import home  # noqa: F401

SCRIPT = """\
import json, sys, trialyard

def train(trial):
    for step in trial.steps():
        trial.report({"loss": (trial.params["x"] - int(sys.argv[1])) ** 2 + 1 / step})

job = trialyard.tune(train, {"x": trialyard.Int(1, 4), "act": ["relu"]}, metric="loss", mode="min",
                     max_trials=4, max_steps=2, sandbox=True)
print(json.dumps([job.best.params, len(job.dataframe()), job.to_optuna().best_params]))
"""


def test_a_short_script_with_no_main_guard_and_no_process_left(home):  # noqa: F811
    (home / "my script.py").write_text(SCRIPT)
    argv = [sys.executable, "my script.py", "3"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=280, **as_user(home, sys.executable))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [{"x": 3, "act": "relu"}, 4, {"x": 3, "act": "relu"}]


def train(trial):
    pass


def tune(function=train, space=None, **options):
    return trialyard.tune(
        function, space or {"x": [1]}, metric="m", mode="max", **{"sandbox": True} | options
    )


def test_a_function_that_cannot_be_imported_is_refused_with_what_to_do(monkeypatch, tmp_path):
    def inner(trial):
        pass

    for function in (lambda trial: None, inner, functools.partial(train)):
        with pytest.raises(
            trialyard.TrialyardError, match=r"cannot be imported by name.*top level of a \.py file"
        ):
            tune(function)

    guarded = tmp_path / "guarded.py"
    guarded.write_text("if __name__ == '__main__':\n    def train(trial): pass\n    tune(train)\n")
    with pytest.raises(trialyard.TrialyardError, match="move it above"):
        runpy.run_path(str(guarded), {"tune": tune}, "__main__")

    notebook = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec("def train(trial): pass", vars(notebook))
    with pytest.raises(trialyard.TrialyardError, match=r"notebook cell.*%%writefile"):
        tune(notebook.train)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"space": {"x": (0.1, 1)}}, r"write Float\(0.1, 1\)"),
        ({"space": {"x": [object]}}, "cannot be sent"),
        ({"space": {"x": trialyard.Float(0, 1, log=True)}}, "log"),
        ({"resources": {"gpus": 1}}, "did you mean"),
        ({"resources": {"cpu": "many"}}, "quantity"),
        ({"sandbox": False}, "give image="),
    ],
)
def test_bad_arguments(options, said, tmp_path, monkeypatch):
    (tmp_path / "its_own.py").write_text("def train(trial): pass")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "its_own", raising=False)
    with pytest.raises(trialyard.TrialyardError, match=said):
        tune(__import__("its_own").train, **options)


def test_importing_the_package_imports_nothing_else():
    code = "import sys, trialyard; print([n for n in sys.modules if 'trialyard.' in n or 'pydantic' in n])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
