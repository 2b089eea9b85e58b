"""Data-parallel training for any number of processes, which may change. Start it with torchrun."""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel

from examples.pytorch.spirals import TRAINING_SEED, held_out_accuracy, network, spirals
from trialyard_sdk import Trial, run

POINTS, BATCH = 1536, 96


def train(trial: Trial) -> None:
    dist.init_process_group("gloo")
    rank, processes = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(trial.seed)
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), lr=trial.params["lr"], momentum=0.9)
    if trial.restore_dir:
        state = torch.load(trial.restore_dir / "state.pt")
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        # The optimizer's state holds the learning rate that it was saved under.
        for group in optimizer.param_groups:
            group["lr"] = trial.params["lr"]
    print(f"rank {rank} of {processes} starts after step {trial.step}")

    def save(folder: Path) -> None:
        # Every process is asked to save. These all hold the same weights, so one does.
        if rank == 0:
            torch.save(
                {"model": model.state_dict(), "optimizer": optimizer.state_dict()}, folder / "state.pt"
            )

    parallel = DistributedDataParallel(model)
    points, arms = spirals(POINTS, TRAINING_SEED)
    for epoch in trial.steps():
        # A batch is shared out, so its size stays the same when an elastic group grows or shrinks.
        for batch in torch.randperm(POINTS, generator=torch.Generator().manual_seed(epoch)).split(BATCH):
            share = batch[rank::processes]
            optimizer.zero_grad()
            cross_entropy(parallel(points[share]), arms[share]).backward()
            optimizer.step()
        trial.report({"accuracy": held_out_accuracy(model), "processes": processes}, save=save)
        # A TrialGroup on its own has no maxSteps.
        if epoch >= trial.params["epochs"]:
            break

    checksum = sum(weights.sum().item() for weights in model.parameters())
    print(f"rank {rank} of {processes} ends at step {trial.step} with weights that sum to {checksum:.6f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    run(train, defaults=vars(args), max_steps=args.epochs)
