"""The callback for PyTorch Lightning."""

from __future__ import annotations

import math
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trialyard_sdk._errors import TrialError
from trialyard_sdk._run import current
from trialyard_sdk._training import EPOCH, Training, checked_unit
from trialyard_sdk._trial import Save
from trialyard_sdk.torch import ProgramSettings, note_base_rates

# Lightning comes under two names, and a Trainer of one refuses a callback of the other.
if "lightning" not in sys.modules and ("pytorch_lightning" in sys.modules or not find_spec("lightning")):
    from pytorch_lightning.callbacks import EarlyStopping
else:
    from lightning.pytorch.callbacks import EarlyStopping

__all__ = ["TrialyardCallback"]

_CHECKPOINT = "lightning.ckpt"


# Only an EarlyStopping or a Checkpoint is called after the module has logged its epoch's metrics.
class TrialyardCallback(EarlyStopping):  # type: ignore[misc]
    """Reports what is logged, after each validation and epoch. Saves when asked, and stops when told.

    A step is an epoch, or a part of one. With `step="global_step"` it is a step of the optimizer.
    """

    def __init__(self, *, step: str = EPOCH) -> None:
        super().__init__(monitor="trialyard")
        self._unit = checked_unit(step)
        self._training: Training | None = None
        self._settings: list[ProgramSettings] = []
        self._seen: dict[str, Any] = {}
        self._epoch_ends = False

    @property
    def restore_path(self) -> str | None:
        """For `trainer.fit(ckpt_path=...)`. None at a trial's first start."""
        folder = current().restore_dir
        return str(folder / _CHECKPOINT) if folder else None

    def state_dict(self) -> dict[str, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        # Lightning copies and pickles a module together with its Trainer.
        return {**vars(self), "_training": None, "_settings": [], "_seen": {}}

    def on_fit_start(self, trainer: Any, module: Any) -> None:
        """The optimizers are made, and not yet restored."""
        self._training = Training()
        self._settings = []
        for optimizer in trainer.optimizers if self._training.in_cluster else ():
            note_base_rates(optimizer)
        for optimizer in trainer.optimizers if self._training.trial.params_changed else ():
            schedulers = (config.scheduler for config in trainer.lr_scheduler_configs)
            own = [each for each in schedulers if len(trainer.optimizers) == 1 or each.optimizer is optimizer]
            self._settings.append(ProgramSettings(optimizer, own))

    def on_sanity_check_start(self, trainer: Any, module: Any) -> None:
        if self._training:
            self._training.take_back_sigterm()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        assert self._training
        self._training.take_back_sigterm()
        self._training.check_resumed(trainer.global_step > 0, "ckpt_path")
        if self._training.trial._restore_dir:
            _begin_next_epoch(trainer.fit_loop)
        while self._settings:
            self._settings.pop().put_back()
        endless = math.isinf(trainer.num_training_batches) and trainer.val_check_batch != math.inf
        if endless and trainer.enable_validation and self._unit == EPOCH and self._training.in_cluster:
            raise TrialError(
                "the training data has no length, so a validation within an epoch has no step: "
                'use TrialyardCallback(step="global_step")'
            )

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        training = self._training
        assert training
        self._epoch_ends = trainer.is_last_batch or batch_idx + 1 == trainer.num_training_batches
        part = 1 if self._epoch_ends else (batch_idx + 1) / trainer.num_training_batches
        training.move_to(trainer.current_epoch + part if self._unit == EPOCH else trainer.global_step)
        if training.at_last_step:
            _stop(trainer)  # Lightning validates once more.
        elif not self._epoch_ends:
            in_any_process = partial(trainer.strategy.reduce_boolean_decision, all=False)
            training.leave_if_interrupted(in_any_process, _saver(trainer))

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if trainer.state.fn != "fit":
            self._report(trainer, None)
        elif not (trainer.sanity_checking or self._epoch_ends):
            self._report(trainer, _saver(trainer))

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        self._report(trainer, _saver(trainer))

    def on_train_end(self, trainer: Any, module: Any) -> None:
        assert self._training
        self._training.end()

    def on_test_end(self, trainer: Any, module: Any) -> None:
        self._report(trainer, None)

    def _report(self, trainer: Any, save: Save | None) -> None:
        # callback_metrics keeps a value until it is logged again, which makes a new tensor.
        logged = dict(trainer.callback_metrics)
        fresh = {name: value for name, value in logged.items() if self._seen.get(name) is not value}
        self._seen = logged
        if self._training and self._training.report(fresh, save) and save:
            _stop(trainer)


def _begin_next_epoch(loop: Any) -> None:
    """With `max_steps`, Lightning would end the saved epoch once more, and count that as an epoch."""
    epochs = loop.epoch_progress.current
    if loop.restarting and epochs.started == epochs.processed > epochs.completed:
        loop.epoch_progress.increment_completed()
        loop._restarting = loop.epoch_loop.restarting = False


def _saver(trainer: Any) -> Save:
    def save(folder: Path) -> None:
        trainer.save_checkpoint(folder / _CHECKPOINT, weights_only=False)

    return save


def _stop(trainer: Any) -> None:
    trainer.should_stop = True
    # Either would make Lightning train on.
    trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = 0
