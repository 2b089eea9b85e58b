"""The callback for the Trainer of Hugging Face Transformers."""

from __future__ import annotations

import functools
import inspect
import math
import tempfile
from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainerCallback

from trialyard_sdk._errors import TrialError, warn
from trialyard_sdk._run import current
from trialyard_sdk._training import EPOCH, Training, checked_unit
from trialyard_sdk.torch import ProgramSettings, note_base_rates

__all__ = ["TrialyardCallback"]

_TIMINGS = ("_runtime", "_per_second", "_time", "epoch")


class TrialyardCallback(TrainerCallback):  # type: ignore[misc]
    """Reports each evaluation. Saves when asked, and stops when told.

    A step is an epoch, or a part of one. With `step="global_step"` it is a step of the optimizer.
    """

    def __init__(self, *, step: str = EPOCH) -> None:
        self._unit = checked_unit(step)
        self._training = Training()
        self._trainer: Any = None
        self._logged: dict[str, Any] = {}
        self._due = False
        self._epochs_ahead = 0.0
        if self._training.trial.params_changed:
            _keep_settings_across_restores()

    @property
    def restore_path(self) -> str | None:
        """For `trainer.train(resume_from_checkpoint=...)`. None at a trial's first start."""
        folder = current().restore_dir
        return str(folder) if folder else None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        training, trainer = self._training, _calling_trainer()
        self._trainer = trainer
        training.check_resumed(state.global_step > 0, "resume_from_checkpoint")
        if getattr(args, "enable_jit_checkpoint", False):
            training.take_back_sigterm()
        if training.trial.params_changed and trainer.is_deepspeed_enabled:
            raise TrialError("under DeepSpeed the donor's rates cannot be replaced, so PBT cannot work")
        if training.in_cluster:
            note_base_rates(trainer.optimizer)
        if self._unit == EPOCH:
            self._epochs_ahead = _epochs_ahead(args, state, given["train_dataloader"])

        # No event comes once all data sets are evaluated and a plateau's schedule has stepped.
        def evaluate_and_report(*arguments: Any, **named: Any) -> None:
            type(trainer)._maybe_log_save_evaluate(trainer, *arguments, **named)
            self._report(trainer.control)

        trainer._maybe_log_save_evaluate = evaluate_and_report

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        training = self._training
        training.move_to(state.epoch - self._epochs_ahead if self._unit == EPOCH else state.global_step)
        self._logged, self._due = {}, False
        control.should_training_stop |= training.at_last_step
        control.should_log |= control.should_evaluate and training.in_cluster
        if not (control.should_evaluate or control.should_training_stop or float(state.epoch).is_integer()):
            training.leave_if_interrupted(self._in_any_process, self._save)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._training.in_cluster and not self._training.reported:
            if control.should_training_stop or args.eval_strategy == "no":
                control.should_evaluate = self._trainer.eval_dataset is not None
                control.should_log = self._due = True
            control.should_log |= control.should_evaluate

    def on_log(self, args: Any, state: Any, control: Any, logs: Mapping[str, Any], **given: Any) -> None:
        if self._trainer:
            self._logged.update(logs)
            self._due |= self._trainer.eval_dataset is None

    def on_evaluate(
        self, args: Any, state: Any, control: Any, metrics: Mapping[str, Any], **given: Any
    ) -> None:
        if self._trainer:
            self._logged, self._due = {**metrics, **self._logged, **metrics}, True
        else:
            self._training.report(metrics)

    def on_predict(
        self, args: Any, state: Any, control: Any, metrics: Mapping[str, Any], **given: Any
    ) -> None:
        if not self._trainer:
            self._training.report(metrics)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # Whatever is still unsaved, load_best_model_at_end may have replaced by now.
        self._training.trial._save = None
        del self._trainer._maybe_log_save_evaluate
        self._trainer = None

    def _report(self, control: Any) -> None:
        if self._due:
            # A trial keeps the curves of the first few.
            metrics = dict(sorted(self._logged.items(), key=lambda item: item[0].endswith(_TIMINGS)))
            self._logged, self._due = {}, False
            control.should_training_stop |= self._training.report(metrics, self._save)
        if control.should_training_stop:
            self._training.end()

    def _in_any_process(self, here: bool) -> bool:
        accelerator = self._trainer.accelerator
        if accelerator.num_processes == 1:
            return here
        return bool(accelerator.reduce(torch.tensor(float(here), device=accelerator.device), "sum"))

    def _save(self, folder: Path) -> None:
        """Trainer's own checkpoint, which it writes only to `output_dir/checkpoint-N`."""
        trainer = self._trainer
        whole = {"save_only_model": False, "save_total_limit": None, "push_to_hub": False}
        with tempfile.TemporaryDirectory() as links:
            Path(links, f"checkpoint-{trainer.state.global_step}").symlink_to(folder.absolute())
            # The best one of `output_dir` is not there for whoever restores this.
            no_best = _set(trainer.state, best_model_checkpoint=None, best_global_step=None)
            with _set(trainer.args, output_dir=links, **whole), no_best:
                trainer._save_checkpoint(trainer.model_wrapped, None)
        trainer.accelerator.wait_for_everyone()


@contextmanager
def _set(target: object, **values: object) -> Iterator[None]:
    before = {name: getattr(target, name, None) for name in values}
    vars(target).update(values)
    try:
        yield
    finally:
        vars(target).update(before)


def _calling_trainer() -> Any:
    """A callback is not given its Trainer, and nothing else can save for every kind of parallelism."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), Trainer):
        frame = frame.f_back
    if frame is None:
        raise TrialError("TrialyardCallback needs a transformers.Trainer")
    return frame.f_locals["self"]


@functools.cache
def _keep_settings_across_restores() -> None:
    """No event comes between the making of the optimizer and its restore."""
    load = Trainer._load_optimizer_and_scheduler

    def load_and_put_back(trainer: Any, checkpoint: str | None) -> None:
        ours = any(isinstance(each, TrialyardCallback) for each in trainer.callback_handler.callbacks)
        changed = ours and checkpoint and current().params_changed and not trainer.is_deepspeed_enabled
        settings = ProgramSettings(trainer.optimizer, [trainer.lr_scheduler]) if changed else None
        load(trainer, checkpoint)
        if settings:
            settings.put_back()

    Trainer._load_optimizer_and_scheduler = load_and_put_back


def _epochs_ahead(args: Any, state: Any, batches: Sized) -> float:
    """Trainer finds its place by counting batches, so another batch size moves it to another epoch."""
    with suppress(TypeError):  # The data has no length.
        per_epoch = max(1, math.ceil(len(batches) / args.gradient_accumulation_steps))
        ahead = float(state.global_step / per_epoch - current().step)
        if state.global_step and current().step and abs(ahead) * per_epoch >= 1:
            warn(f"the batch size has changed, so Trainer goes on {ahead:+g} epochs from its checkpoint")
            return ahead
    return 0.0
