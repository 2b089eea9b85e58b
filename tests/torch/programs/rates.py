"""What the two programs share: 4 epochs of 4 steps, and a note of the rates at each step."""

import json
import os
import signal
import sys

import torch

EPOCHS, BATCHES = 4, 4
SHAPES = {"constant": lambda step: 1, "linear": lambda step: 1 - step / (EPOCHS * BATCHES)}


def made_by_program(model, params, shapes):
    """The first group decays its weights, and the second does not."""
    groups = [
        {"params": [each for each in model.parameters() if each.ndim > 1], "weight_decay": params["decay"]},
        {"params": [each for each in model.parameters() if each.ndim <= 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=params["lr"])
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, [SHAPES[each] for each in shapes])


def note(trial, optimizer, step):
    rank = int(os.environ.get("RANK", 0))
    used = {key: [group[key] for group in optimizer.param_groups] for key in ("lr", "weight_decay")}
    with (trial.trial_dir / f"rates-{rank}.jsonl").open("a") as file:
        print(json.dumps({"step": step, "params": dict(trial.params), **used}), file=file)
    # The last process of the replaced member is told to leave within an epoch.
    if rank == 1 and step == 13 and trial.params_changed:
        os.kill(os.getpid(), signal.SIGTERM)


def shapes_asked():
    return sys.argv[1].split(",")
