"""PBT where PyTorch Lightning owns the loop, with two processes in one pod."""

import signal
from pathlib import Path

import lightning
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import trialyard_sdk
from examples.pytorch.spirals import TRAINING_SEED, held_out_accuracy, network, spirals

CHECKPOINT = "lightning.ckpt"


class Classifier(lightning.LightningModule):
    def __init__(self, lr: float) -> None:
        super().__init__()
        self.lr = lr
        self.network = network()

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        points, arms = batch
        return cross_entropy(self.network(points), arms)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=self.lr, momentum=0.9)

    def on_train_start(self) -> None:
        # Lightning has just restored the optimizer, and with it the donor's learning rate.
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.lr


class ReportToTrialyard(lightning.Callback):
    def __init__(self, trial: trialyard_sdk.Trial) -> None:
        self.trial = trial
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: lightning.Trainer, module: Classifier) -> None:
        # Lightning's own handler would leave in mid-epoch, before the SDK could save.
        signal.signal(signal.SIGTERM, self.on_sigterm)

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Classifier) -> None:
        def save(folder: Path) -> None:
            trainer.save_checkpoint(folder / CHECKPOINT)

        lr = trainer.optimizers[0].param_groups[0]["lr"]
        metrics = {"accuracy": held_out_accuracy(module.network), "lr": lr, "processes": trainer.world_size}
        self.trial.report(metrics, save=save, step=trainer.current_epoch + 1)
        trainer.should_stop = self.trial.should_stop


def main() -> None:
    trial = trialyard_sdk.current(defaults={"lr": 0.05}, max_steps=6)
    lightning.seed_everything(trial.seed, verbose=False)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=trial.max_steps,
        callbacks=[ReportToTrialyard(trial)],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    batches = DataLoader(TensorDataset(*spirals(1536, TRAINING_SEED)), batch_size=48, shuffle=True)
    restore = trial.restore_dir / CHECKPOINT if trial.restore_dir else None
    trainer.fit(Classifier(trial.params["lr"]), batches, ckpt_path=restore)


if __name__ == "__main__":
    main()
