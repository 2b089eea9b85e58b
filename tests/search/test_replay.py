import math
import os
from pathlib import Path

import pytest

from benchmarks.replay import FOLDER_VARIABLE, RULES, Optuna, Table, Trialyard, run, steps_to_target


def table(curves):
    return Table(
        "made-up",
        [{"params": {"a": n % 6, "b": f"b{n // 6}"}, "perplexity": c} for n, c in enumerate(curves)],
    )


@pytest.mark.parametrize("rule", RULES)
def test_every_workers_steps_are_counted(rule):
    made = table([[5]] * 7 + [[4, 3, 2, 1]])
    assert steps_to_target(made, Trialyard(made, 0, rule)) == 11


def test_a_slow_starter_is_lost_to_early_stopping_and_counted_as_a_miss():
    made = table([[5, 5, 5]] * 23 + [[9, 9, 1]])
    assert steps_to_target(made, Trialyard(made, 0, "FIFO")) <= 72
    assert steps_to_target(made, Trialyard(made, 0, "promotion ASHA")) == math.inf


def test_both_adaptive_tuners_can_reach_every_run():
    made = table([[5]] * 23 + [[1]])
    assert steps_to_target(made, Trialyard(made, 0, "stopping ASHA", "tpe")) <= 24
    assert steps_to_target(made, Optuna(made, 0)) <= 24


def test_early_stopping_saves_steps_on_recorded_curves():
    folder = Path(os.environ.get(FOLDER_VARIABLE, "absent"))
    if not (folder / "material-so-en.jsonl").exists():
        pytest.skip(f"set {FOLDER_VARIABLE} to the folder of NMTLC learning curves")
    medians = {(result.table, result.method): result.median for result in run(folder, seeds=15, tpe_seeds=0)}
    for rule in ("stopping ASHA", "promotion ASHA"):
        assert medians["material-so-en", f"random, {rule}"] < 0.5 * medians["material-so-en", "random, FIFO"]
