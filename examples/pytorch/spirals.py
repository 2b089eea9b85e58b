"""The task of the PyTorch examples: tell three interleaved spirals apart."""

import math

import torch
from torch import nn

ARMS = 3
TRAINING_SEED, HELD_OUT_SEED = 0, 1


def spirals(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    random = torch.Generator().manual_seed(seed)
    arm = torch.randint(ARMS, (count,), generator=random)
    radius = 0.1 + 0.9 * torch.rand(count, generator=random)
    angle = 4 * radius + 2 * math.pi * arm / ARMS + 0.2 * torch.randn(count, generator=random)
    return 2 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1), arm


def network() -> nn.Module:
    return nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, ARMS))


@torch.no_grad()
def held_out_accuracy(model: nn.Module) -> torch.Tensor:
    points, arms = spirals(600, HELD_OUT_SEED)
    return (model(points).argmax(dim=1) == arms).float().mean()
