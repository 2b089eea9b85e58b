"""Trains a small neural network on handwritten digits, and prints its held-out accuracy each epoch."""

import argparse

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

DIGITS = range(10)


def load_data():
    """Training images, held-out images, and the labels of each."""
    images, labels = load_digits(return_X_y=True)
    return train_test_split(images / 16, labels, test_size=0.25, stratify=labels, random_state=0)


def build_model(lr: float, momentum: float, width: int, seed: int) -> MLPClassifier:
    return MLPClassifier(
        hidden_layer_sizes=[width],
        solver="sgd",
        learning_rate_init=lr,
        momentum=momentum,
        batch_size=8,
        random_state=seed,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--momentum", type=float, default=0.9)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=27)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    images, held_out_images, labels, held_out_labels = load_data()
    model = build_model(args.lr, args.momentum, args.width, args.seed)
    for epoch in range(1, args.epochs + 1):
        model.partial_fit(images, labels, classes=DIGITS)
        accuracy = model.score(held_out_images, held_out_labels)
        print(f"epoch={epoch} loss={model.loss_:.4f} accuracy={accuracy:.4f}")


if __name__ == "__main__":
    main()
