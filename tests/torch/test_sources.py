"""A Lightning program that knows nothing of Trialyard, read through its own loggers' files."""

import pytest

from tests.torch.support import succeeded

PROGRAM = """
import argparse, time, lightning, torch
from lightning.pytorch import loggers

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch, _):
        self.log("train_loss", loss := self.layer(batch).sum())
        return loss

    def validation_step(self, batch, _):
        time.sleep(60 * (args.level > 1 and self.current_epoch == 3))
        self.log("val_loss", args.level / (1 + self.current_epoch), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

parser = argparse.ArgumentParser()
parser.add_argument("--out")
parser.add_argument("--level", type=float)
args = parser.parse_args()
logger = [loggers.CSVLogger(args.out, flush_logs_every_n_steps=1)]
logger.append(loggers.TensorBoardLogger(args.out, "tb", flush_secs=1))
data = torch.utils.data.DataLoader(torch.ones(3, 1))
quiet = dict(enable_progress_bar=False, enable_checkpointing=False, num_sanity_val_steps=0)
lightning.Trainer(max_epochs=4, logger=logger, log_every_n_steps=1, **quiet).fit(Model(), data, data)
"""


@pytest.mark.parametrize("source", [{"file": "**/metrics.csv"}, {"tensorboard": "tb"}], ids=str)
def test_asha_by_lightnings_files(cluster, source):
    cluster.add_nodes(1, cpu=2)
    cluster.start_operator(forked=True)
    spec = {
        "objective": {"metric": "val_loss", "mode": "min", "stepMetric": "epoch", "source": source},
        "parameters": [{"name": "level", "type": "choice", "values": [0.6, 6]}],
        "search": {"algorithm": "grid"},
        "scheduler": {"asha": {}},
        "maxSteps": 4,
        "trialTemplate": {
            "image": "test",
            "command": ["python", "-c", PROGRAM, "--out=$(TRIALYARD_OUTPUT_DIR)"],
            "passParams": "flags",
            "bundles": [{"cpu": 1}],
            "podTemplate": {"spec": {"terminationGracePeriodSeconds": 1}},
        },
    }
    job = {"apiVersion": "trialyard.dev/v1", "kind": "TuningJob", "metadata": {"name": "plain"}, "spec": spec}
    cluster.apply(job)

    assert succeeded(cluster, job)["best"]["params"] == {"level": 0.6}
    good, poor = (each["status"] for each in cluster.list("TrialGroup"))
    assert [each["step"] for each in good["history"]] == [0, 1, 2, 3]
    assert [each["value"] for each in good["history"]] == pytest.approx([0.6, 0.3, 0.2, 0.15])
    assert (good["reports"], poor["reason"]) == (4, "EarlyStopped")
