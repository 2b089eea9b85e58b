"""A tiny model under Lightning."""

import os

import lightning
import torch
from torch.utils.data import DataLoader

import trialyard_sdk
from tests.torch.programs.rates import BATCHES, EPOCHS, made_by_program, note, shapes_asked
from trialyard_sdk.lightning import TrialyardCallback

PROCESSES = int(os.environ.get("WORLD_SIZE", 1))
ROWS = DataLoader(torch.ones(BATCHES * PROCESSES, 2))


class Model(lightning.LightningModule):
    def __init__(self, params, each_step, shapes=("linear", "linear")):
        super().__init__()
        self.params, self.each_step, self.shapes = params, each_step, shapes
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch):
        self.each_step(self.trainer.optimizers[0], self.global_step)
        return self.layer(batch).square().mean()

    def validation_step(self, batch):
        self.log("eval_score", self.params["lr"], sync_dist=True)

    def test_step(self, batch):
        self.log("test_score", 1.0)

    def on_train_epoch_end(self):
        self.log("epochs", self.current_epoch + 1.0, sync_dist=True)

    def configure_optimizers(self):
        optimizer, scheduler = made_by_program(self, self.params, self.shapes)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]


def make_trainer(callback, **changes):
    off = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    arguments = {"max_epochs": EPOCHS, **dict.fromkeys(off, False)} | changes
    return lightning.Trainer(accelerator="cpu", devices=PROCESSES, callbacks=[callback], **arguments)


def train(trial):
    callback = TrialyardCallback()
    model = Model(trial.params, lambda optimizer, step: note(trial, optimizer, step), shapes_asked())
    make_trainer(callback).fit(model, ROWS, ROWS, ckpt_path=callback.restore_path)


if __name__ == "__main__":
    if "RANK" in os.environ:
        train(trialyard_sdk.current())
    else:
        trialyard_sdk.run(train)
