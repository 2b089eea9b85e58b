"""After a restore, a schedule must go on as one that had the new parameters from the start."""

import copy
import unittest

import torch
from torch.optim import lr_scheduler as schedules

from trialyard_sdk import TrialError
from trialyard_sdk.torch import ProgramSettings, set_rates

SCHEDULES = {
    "none": lambda optimizer, lr: None,
    "lambda": lambda optimizer, lr: schedules.LambdaLR(optimizer, lambda step: 1 - step / 20),
    "step": lambda optimizer, lr: schedules.StepLR(optimizer, 3, 0.5),
    "cosine": lambda optimizer, lr: schedules.CosineAnnealingLR(optimizer, 12, eta_min=0.0005),
    "restarts": lambda optimizer, lr: schedules.CosineAnnealingWarmRestarts(optimizer, 4, eta_min=0.0005),
    "one cycle": lambda optimizer, lr: schedules.OneCycleLR(optimizer, [lr, lr / 10], total_steps=20),
    "cyclic": lambda optimizer, lr: schedules.CyclicLR(optimizer, [lr / 5, lr / 50], [lr, lr / 10], 3),
    "plateau": lambda optimizer, lr: schedules.ReduceLROnPlateau(optimizer, patience=2),
    "warm-up": lambda optimizer, lr: schedules.SequentialLR(
        optimizer,
        [
            schedules.LinearLR(optimizer, 0.1, total_iters=4),
            schedules.CosineAnnealingLR(optimizer, 9, 0.0005),
        ],
        [4],
    ),
    "chained": lambda optimizer, lr: schedules.ChainedScheduler(
        [schedules.ConstantLR(optimizer, 0.5, 7), schedules.ExponentialLR(optimizer, 0.9)]
    ),
}


class Loop:
    def __init__(self, schedule, lr, decay, momentum=0.9, as_rate=float):
        layer = torch.nn.Linear(2, 2)
        groups = [
            {"params": [layer.weight], "weight_decay": decay},
            {"params": [layer.bias], "lr": as_rate(lr / 10)},
        ]
        self.optimizer = torch.optim.SGD(groups, lr=as_rate(lr), momentum=momentum)
        self.scheduler = schedule(self.optimizer, lr)
        self.schedulers = [self.scheduler] if self.scheduler else []
        set_rates(self.optimizer, self.scheduler, lr=lr, weight_decay=decay)

    def load(self, donor):
        for own, theirs in zip(
            [self.optimizer, *self.schedulers], [donor.optimizer, *donor.schedulers], strict=True
        ):
            own.load_state_dict(copy.deepcopy(theirs.state_dict()))

    def train(self, steps):
        used = []
        for _ in range(steps):
            groups = self.optimizer.param_groups
            used.append(
                [[float(group[key]) for group in groups] for key in ("lr", "weight_decay", "momentum")]
            )
            self.optimizer.step()
            for each in self.schedulers:
                each.step(*[1.0] * isinstance(each, schedules.ReduceLROnPlateau))
        return torch.tensor(used, dtype=torch.float64)


class Rates(unittest.TestCase):
    def cases(self):
        for name, schedule in SCHEDULES.items():
            for taken, decay, as_rate in (2, 0.3, float), (6, 0, float), (6, 0.3, torch.tensor):
                donor = Loop(schedule, 0.1, decay, as_rate=as_rate)
                donor.train(taken)
                yield self.subTest(name, taken=taken, as_rate=as_rate), schedule, donor, taken, as_rate

    def test_set_rates(self):
        for case, schedule, donor, taken, as_rate in self.cases():
            with case:
                loop = Loop(schedule, 0.02, 0.05, as_rate=as_rate)
                loop.load(donor)
                set_rates(loop.optimizer, loop.scheduler, lr=0.02, weight_decay=0.05)
                expected = Loop(schedule, 0.02, 0.05).train(12)[taken:]
                torch.testing.assert_close(loop.train(12 - taken), expected, rtol=1e-5, atol=0)

    def test_the_callbacks_way_also_keeps_the_momentum(self):
        for case, schedule, donor, taken, as_rate in self.cases():
            with case:
                loop = Loop(schedule, 0.02, 0.05, 0.5, as_rate)
                settings = ProgramSettings(loop.optimizer, loop.schedulers)
                loop.load(donor)
                settings.put_back()
                expected = Loop(schedule, 0.02, 0.05, 0.5).train(12)[taken:]
                torch.testing.assert_close(loop.train(12 - taken), expected, rtol=1e-5, atol=0)

    def test_a_list_has_a_value_for_each_group(self):
        loop = Loop(SCHEDULES["lambda"], 0.1, 0.1)
        set_rates(loop.optimizer, loop.scheduler, lr=[0.2, 0.4], weight_decay=[0, 0.3])
        self.assertEqual(loop.train(1)[0, :2].tolist(), [[0.2, 0.4], [0, 0.3]])
        with self.assertRaisesRegex(TrialError, "lr has 1 values, but the optimizer 2"):
            set_rates(loop.optimizer, lr=[0.1])
