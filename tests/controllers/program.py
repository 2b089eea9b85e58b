"""An SDK program whose score is the sum of `x` over its steps, and which writes down what it trains."""

import json
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "sdk"))
from trialyard_sdk import run

BEHAVIOUR = json.loads(os.environ["BEHAVIOUR"])
FOLDER = Path(BEHAVIOUR["dir"])


def train(trial):
    x = trial.params["x"]
    restored = BEHAVIOUR.get("restores", True) and trial.restore_dir
    weights = json.loads((restored / "weights").read_text()) if restored else []
    for step in trial.steps():
        if x == BEHAVIOUR.get("fail_with") and step == BEHAVIOUR.get("fail_at", 1):
            raise RuntimeError("this one diverged")
        if step > BEHAVIOUR.get("lasts", {}).get(str(x), step):
            return
        time.sleep(BEHAVIOUR.get("seconds", 0))
        weights.append([trial.name, x])
        done = {"trial": trial.name, "step": step, "x": x, "pid": os.getpid(), "weights": weights}
        with (FOLDER / "steps.jsonl").open("a") as steps:
            steps.write(json.dumps({**done, "changed": trial.params_changed}) + "\n")
        score = sum(each for _, each in weights)
        trial.report(
            {"score": score, "attempt": int(os.environ["TRIALYARD_ATTEMPT"])},
            save=lambda folder: (folder / "weights").write_text(json.dumps(weights)),
        )


run(train)
