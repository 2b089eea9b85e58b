"""An SDK program that writes each report into the journal before it makes it.

Its score is the sum of `x` over its steps, with a little noise, so that a value names one report.
"""

import json
import os
import random
import sys
import time
from pathlib import Path

sys.path.insert(0, os.environ["SDK"])
from trialyard_sdk import run

FOLDER, SECONDS = Path(os.environ["DIR"]), float(os.environ["STEP_SECONDS"])


def save(state, folder):
    try:
        file = Path("/dev/full") if (FOLDER / "volume-is-full").exists() else folder / "weights"
        file.write_text(json.dumps(state))
    except OSError:
        with (FOLDER / "failed-saves").open("a") as failures:
            failures.write(state["trial"] + "\n")
        raise


def train(trial):
    x, attempt, turn = trial.params["x"], int(os.environ["TRIALYARD_ATTEMPT"]), os.urandom(8).hex()
    state = {"step": 0, "value": 0}
    if trial.restore_dir:
        state = json.loads((trial.restore_dir / "weights").read_text())
    assert state["step"] == trial.step, f"{trial.restore_dir} holds {state}, not step {trial.step}"
    for step in trial.steps():
        while (FOLDER / f"hold-step-{step}").exists():
            time.sleep(0.1)
        # With no end, steps get longer, so that the history stays too short to be thinned.
        time.sleep(SECONDS if trial.max_steps else SECONDS + step / 20)
        state.update(trial=trial.name, step=step, value=state["value"] + x + random.random() / 1e6)
        entry = {**state, "attempt": attempt, "turn": turn, "x": x, "exploited": trial.params_changed}
        entry["seed"] = trial.seed
        with (FOLDER / "journal").open("a") as journal:
            journal.write(json.dumps({**entry, "pod": os.environ["HOSTNAME"], "pid": os.getpid()}) + "\n")
        trial.report(
            {"score": state["value"], "attempt": attempt, "seen": 100 * step},
            save=lambda folder: save(state, folder),
        )
        if not trial.max_steps and (FOLDER / "finish").exists():
            return


run(train)
