"""PBT where PyTorch Lightning owns the loop, with two processes in one pod."""

import lightning
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import trialyard_sdk
from examples.pytorch.spirals import HELD_OUT_SEED, TRAINING_SEED, network, spirals
from trialyard_sdk.lightning import TrialyardCallback


class Classifier(lightning.LightningModule):
    def __init__(self, lr: float) -> None:
        super().__init__()
        self.lr = lr
        self.network = network()

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        points, arms = batch
        return cross_entropy(self.network(points), arms)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        points, arms = batch
        self.log("accuracy", (self.network(points).argmax(dim=1) == arms).float().mean(), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=self.lr, momentum=0.9)


def main() -> None:
    trial = trialyard_sdk.current(defaults={"lr": 0.05}, max_steps=6)
    lightning.seed_everything(trial.seed, verbose=False)
    callback = TrialyardCallback()
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=trial.max_steps,
        callbacks=[callback],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    batches = DataLoader(TensorDataset(*spirals(1536, TRAINING_SEED)), batch_size=48, shuffle=True)
    held_out = DataLoader(TensorDataset(*spirals(600, HELD_OUT_SEED)), batch_size=300)
    trainer.fit(Classifier(trial.params["lr"]), batches, held_out, ckpt_path=callback.restore_path)


if __name__ == "__main__":
    main()
