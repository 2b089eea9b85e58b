"""The trial function under Ray Tune. `benchmarks.tuners` starts this in namespaces of its own."""

import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining, TrialScheduler
from ray.tune.search.optuna import OptunaSearch

from benchmarks.programs.trial import ASHA_FACTOR, ASHA_GRACE, PBT_INTERVAL, State, Work, now, train

SETTLE_SECONDS = 5


class Hearing(tune.Callback):
    reports, last_at = 0, 0.0

    def on_trial_result(self, *_, **__) -> None:
        self.reports, self.last_at = self.reports + 1, now()


def adapted(config: dict[str, float]) -> None:
    work = Work.from_environment()

    def report(metrics: dict[str, float], state: State) -> bool:
        if work.rule == "pbt" and state.step % PBT_INTERVAL == 0:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "state").write_text(json.dumps(vars(state)))
                tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))
        else:
            tune.report(metrics)
        return False

    restored = None
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            restored = State(**json.loads(Path(folder, "state").read_text()))
    train(work, tune.get_context().get_trial_id(), config["x"], restored, report)


def scheduler(work: Work) -> TrialScheduler | None:
    if work.rule == "asha":
        return ASHAScheduler(max_t=work.steps, grace_period=ASHA_GRACE, reduction_factor=ASHA_FACTOR)
    if work.rule == "pbt":
        return PopulationBasedTraining(
            time_attr="training_iteration",
            perturbation_interval=PBT_INTERVAL,
            hyperparam_mutations={"x": tune.uniform(0, 1)},
        )
    return None


def run_trials(work: Work) -> dict[str, float]:
    hearing = Hearing()
    results = tune.Tuner(
        adapted,
        param_space={"x": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig(
            metric="score",
            mode="max",
            num_samples=work.trials,
            scheduler=scheduler(work),
            search_alg=OptunaSearch(seed=0) if work.search == "tpe" else None,
            max_concurrent_trials=None if work.ray_draws_ahead else work.at_once,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=f"{work.folder}/results", verbose=0, callbacks=[hearing]),
    ).fit()
    if results.errors:
        raise results.errors[0]
    return {"reports": hearing.reports, "heard_at": hearing.last_at}


def idle_memory() -> dict[str, float]:
    """Of every process in this namespace, with shared pages counted once."""
    time.sleep(SETTLE_SECONDS)
    kibibytes = 0
    for path in Path("/proc").glob("[0-9]*/smaps_rollup"):
        with contextlib.suppress(OSError, IndexError):
            kibibytes += int(path.read_text().split("\nPss:")[1].split()[0])
    return {"mebibytes": kibibytes / 1024}


def main() -> None:
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if os.getpid() != 1 or any(links):
        sys.exit("Ray probes outside addresses, so this runs only in new network and process namespaces.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    work = Work.from_environment()
    random.seed(0)
    submitted = now()
    # Its sockets' paths must be short.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch:
        ray.init(
            num_cpus=work.at_once,
            include_dashboard=False,
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=scratch,
        )
        figures = run_trials(work) if work.trials else idle_memory()
        ray.shutdown()
    Path(work.folder, "ray.json").write_text(json.dumps({"submitted": submitted, **figures}))


if __name__ == "__main__":
    main()
