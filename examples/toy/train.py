"""Maximise 1.2 - (t0² + t1²) while descending only a surrogate, in which h0 and h1 weigh the two terms.

A member with a weight of zero never moves along that axis, and ends at 0.39 (Jaderberg et al., 2017).
"""

import json
from pathlib import Path

from trialyard_sdk import Trial, run

STEP_SIZE = 0.1


def train(trial: Trial) -> None:
    theta = json.loads((trial.restore_dir / "theta.json").read_text()) if trial.restore_dir else [0.9, 0.9]

    def save(folder: Path) -> None:
        (folder / "theta.json").write_text(json.dumps(theta))

    for _ in trial.steps():
        for axis, weight in enumerate([trial.params["h0"], trial.params["h1"]]):
            theta[axis] -= STEP_SIZE * 2 * weight * theta[axis]
        trial.report({"q": 1.2 - (theta[0] ** 2 + theta[1] ** 2), "t0": theta[0], "t1": theta[1]}, save=save)


if __name__ == "__main__":
    run(train, defaults={"h0": 1.0, "h1": 0.0})
