"""The digits network under population based training, with the SDK."""

from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from examples.digits.train import DIGITS, build_model, load_data
from trialyard_sdk import Trial, run

# Loaded once: a warm pod calls `train` for one member after another.
IMAGES, HELD_OUT_IMAGES, LABELS, HELD_OUT_LABELS = load_data()


def save_weights(model: MLPClassifier, folder: Path) -> None:
    np.savez(folder / "weights.npz", *model.coefs_, *model.intercepts_)


def load_weights(model: MLPClassifier, folder: Path) -> None:
    model.partial_fit(IMAGES[:8], LABELS[:8], classes=DIGITS)  # Creates the arrays to load into.
    with np.load(folder / "weights.npz") as saved:
        for weights, name in zip([*model.coefs_, *model.intercepts_], saved.files, strict=True):
            weights[...] = saved[name]


def train(trial: Trial) -> None:
    # The learning rate comes from trial.params after a restore too, and only the weights from the
    # checkpoint. Unpickling the donor's whole model would bring back the donor's optimizer and its rate.
    params = trial.params
    model = build_model(params["lr"], params["momentum"], params["width"], trial.seed)
    if trial.restore_dir:
        load_weights(model, trial.restore_dir)

    for _ in trial.steps():
        model.partial_fit(IMAGES, LABELS, classes=DIGITS)
        accuracy = model.score(HELD_OUT_IMAGES, HELD_OUT_LABELS)
        trial.report(
            {"accuracy": accuracy, "loss": model.loss_}, save=lambda folder: save_weights(model, folder)
        )


if __name__ == "__main__":
    run(train, defaults={"lr": 0.01, "momentum": 0.9, "width": 64})
