"""A program of Hydra and Lightning that knows nothing of Trialyard, read through its own loggers' files."""

import pytest

PROGRAM = """
import time, hydra, lightning, torch
from lightning.pytorch import loggers

class Model(lightning.LightningModule):
    def __init__(self, level):
        super().__init__()
        self.level, self.layer = level, torch.nn.Linear(1, 1)

    def training_step(self, batch, _):
        self.log("train_loss", loss := self.layer(batch).sum())
        return loss

    def validation_step(self, batch, _):
        time.sleep(600 * (self.level > 1 and self.current_epoch == 3))
        self.log("val_loss", self.level / (1 + self.current_epoch), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

hydra.core.config_store.ConfigStore.instance().store("config", {"level": 1})

@hydra.main(version_base=None, config_name="config")
def main(config):
    out = hydra.core.hydra_config.HydraConfig.get().runtime.output_dir
    logger = [loggers.CSVLogger(out, flush_logs_every_n_steps=1)]
    logger.append(loggers.TensorBoardLogger(out, "tb", flush_secs=1))
    data = torch.utils.data.DataLoader(torch.ones(3, 1))
    quiet = dict(enable_progress_bar=False, enable_checkpointing=False, num_sanity_val_steps=0)
    trainer = lightning.Trainer(max_epochs=4, logger=logger, log_every_n_steps=1, **quiet)
    trainer.fit(Model(config.level), data, data)

main()
"""
ARGUMENTS = ["-c", PROGRAM, "hydra.run.dir=$(TRIALYARD_OUTPUT_DIR)"]
SOURCES = {"csv": {"file": "**/metrics.csv"}, "tensorboard": {"tensorboard": "tb"}}


def job(source, template):
    spec = {
        "objective": {"metric": "val_loss", "mode": "min", "stepMetric": "epoch", "source": SOURCES[source]},
        "parameters": [{"name": "level", "type": "choice", "values": [0.6, 6]}],
        "search": {"algorithm": "grid"},
        "scheduler": {"asha": {}},
        "maxSteps": 4,
        "parallelism": 1,
        "trialTemplate": template | {"passParams": "hydra"},
    }
    return {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": source}, "spec": spec}


def check(status, good, poor):
    assert status["best"]["params"] == {"level": 0.6}
    assert [each["step"] for each in good["history"]] == [0, 1, 2, 3]
    assert [each["value"] for each in good["history"]] == pytest.approx([0.6, 0.3, 0.2, 0.15])
    assert (good["reports"], poor["reason"]) == (4, "EarlyStopped")
