"""A trial that reports a recorded curve: that of the table's nearest run which no other trial has taken."""

import json
import math
import os
import sys
import time
from pathlib import Path

from benchmarks.curves import Table
from trialyard_sdk import Trial, run

TABLE, FOLDER, STEP_SECONDS = Table(Path(sys.argv[1])), Path(sys.argv[2]), float(sys.argv[3])


def take_row(params: dict) -> int:
    for row in TABLE.distances(params).argsort().tolist():
        try:
            os.close(os.open(FOLDER / f"taken-{row}", os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            continue
        return row
    raise LookupError("every run is taken")


def train(trial: Trial) -> None:
    row = int((trial.restore_dir / "row").read_text()) if trial.restore_dir else take_row(trial.params)
    for step in trial.steps():
        time.sleep(STEP_SECONDS)
        loss = TABLE.curves[row][step - 1]
        with (FOLDER / "steps").open("a") as steps:
            print(json.dumps(loss <= TABLE.target), file=steps)
        trial.report(
            {"loss": loss if loss < math.inf else math.nan}, lambda to: (to / "row").write_text(str(row))
        )


run(train)
