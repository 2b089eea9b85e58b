"""The trial function under Trialyard's SDK."""

import json
from pathlib import Path

from benchmarks.programs.trial import State, Work, train
from trialyard_sdk import Trial, run

WORK = Work.from_environment()


def adapted(trial: Trial) -> None:
    def report(metrics: dict[str, float], state: State) -> bool:
        def save(folder: Path) -> None:
            (folder / "state").write_text(json.dumps(vars(state)))

        trial.report(metrics, save=save, step=state.step)
        return trial.should_stop

    restored = trial.restore_dir and State(**json.loads((trial.restore_dir / "state").read_text()))
    train(WORK, trial.name, trial.params["x"], restored, report)


run(adapted)
