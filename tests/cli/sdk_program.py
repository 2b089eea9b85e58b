"""An SDK trial that says who it is, and waits at its first step while a file of its number exists."""

import json
import os
import time

from trialyard_sdk import run


def train(trial):
    name = os.environ["TRIALYARD_TRIAL"]
    trial.params.get("note")  # A parameter that no trial reads gets a warning.
    restored = trial.restore_dir
    rates = json.loads((restored / "rates").read_text()) if restored else []
    for step in trial.steps():
        rates.append(trial.params["lr"])
        print(f"{name} trains step {step}", "." * 300)
        while os.path.exists(f"{os.environ.get('GATES')}/{name.rpartition('-')[2]}"):
            time.sleep(0.02)
        trial.report(
            {"score": sum(rates)}, save=lambda folder: (folder / "rates").write_text(json.dumps(rates))
        )


run(train)
