"""The elastic example, which here ends once `conf/finish` exists."""

import torch
import torch.distributed as dist

from examples.pytorch.ddp import train
from trialyard_sdk import run


def train_until_told(trial):
    steps = trial.steps

    def steps_until_told():
        for step in steps():
            yield step
            told = torch.tensor(int((trial.conf_dir / "finish").exists()))
            if not trial.should_stop:
                dist.all_reduce(told)
            if told:
                return

    trial.steps = steps_until_told
    train(trial)


run(train_until_told)
