"""A tiny model under Trainer. With one shape of schedule, Trainer makes the optimizer itself."""

import os
import tempfile

import torch
from transformers import (
    DistilBertConfig,
    DistilBertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

import trialyard_sdk
from tests.torch.programs.rates import BATCHES, EPOCHS, made_by_program, note, shapes_asked
from trialyard_sdk.huggingface import TrialyardCallback

ROWS = [{"input_ids": [1, 2 + number % 2], "labels": number % 2} for number in range(2 * BATCHES)]


class EachStep(TrainerCallback):
    def __init__(self, call):
        self.call = call

    def on_pre_optimizer_step(self, args, state, control, optimizer, **_):
        self.call(optimizer, state.global_step)


def tiny_model():
    torch.manual_seed(0)
    shape = {"vocab_size": 4, "dim": 8, "hidden_dim": 8, "n_layers": 1, "n_heads": 1}
    return DistilBertForSequenceClassification(DistilBertConfig(**shape, max_position_embeddings=4))


def make_trainer(folder, params, callbacks, shapes=("linear",), eval_dataset=ROWS, **changes):
    model = tiny_model()
    arguments = {
        "learning_rate": params["lr"],
        "weight_decay": params["decay"],
        "lr_scheduler_type": shapes[0],
        "num_train_epochs": EPOCHS,
        "per_device_train_batch_size": 2 // int(os.environ.get("WORLD_SIZE", 1)),
        "eval_strategy": "epoch",
        "save_strategy": "no",
    }
    return Trainer(
        model,
        TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **arguments | changes),
        train_dataset=ROWS,
        eval_dataset=eval_dataset,
        compute_metrics=lambda _: {"score": params["lr"]},
        optimizers=made_by_program(model, params, shapes) if len(set(shapes)) > 1 else (None, None),
        callbacks=callbacks,
    )


def train(trial):
    callback = TrialyardCallback()
    callbacks = [callback, EachStep(lambda optimizer, step: note(trial, optimizer, step))]
    with tempfile.TemporaryDirectory() as folder:
        trainer = make_trainer(folder, trial.params, callbacks, shapes_asked())
        trainer.train(resume_from_checkpoint=callback.restore_path)


if __name__ == "__main__":
    if "RANK" in os.environ:
        train(trialyard_sdk.current())
    else:
        trialyard_sdk.run(train)
