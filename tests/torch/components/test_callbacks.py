"""The callbacks in the real frameworks, in one process, with a stand-in for the link to the operator."""

import contextlib
import io
import os
import runpy
import signal
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from transformers import AutoModelForSequenceClassification, BertTokenizer

from tests.torch.programs import on_huggingface, on_lightning
from trialyard_sdk import Trial, TrialError, _run, huggingface, lightning
from trialyard_sdk._protocol import Assignment, Objective

OLD, NEW = {"lr": 0.01, "decay": 0}, {"lr": 0.002, "decay": 0.2}


class Link:
    """Saves at every report, and stops the trial at one step."""

    interrupted = False

    def __init__(self, folder, stop_at):
        self.folder, self.stop_at = folder, stop_at
        self.reports, self.saved, self.stopped = [], {}, False

    def report(self, step, metrics, save):
        self.reports.append((step, metrics))
        if save and step not in self.saved:
            self.saved[step] = Path(tempfile.mkdtemp(dir=self.folder))
            save(self.saved[step])
        self.stopped |= step == self.stop_at or self.interrupted

    def save_last(self, save, *, own_loop):
        pass

    def should_stop(self):
        return self.stopped

    def steps(self, metric="eval_score"):
        return [step for step, metrics in self.reports if metric in metrics]


class Shared:
    """`train` takes `every`, the optimizer's steps between evaluations."""

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.multiple(_run, _trial=None, _session=None))
        self.addCleanup(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        self.used, self.terminate_at = {}, None

    def assign(self, stop_at=None, metric="eval_score", **fields):
        link = _run._session = Link(self.folder, stop_at)
        _run._trial = Trial(
            Assignment("t", {}, 0, {}, objective=Objective(metric, "max", "last"), **fields), link
        )
        signal.signal(signal.SIGTERM, lambda *_: setattr(link, "interrupted", True))
        self.used = {}
        return link

    def each_step(self, optimizer, step):
        self.used[step] = [(group["lr"], group["weight_decay"]) for group in optimizer.param_groups]
        if step == self.terminate_at:
            os.kill(os.getpid(), signal.SIGTERM)

    def test_outside_a_cluster_it_trains_to_the_end(self):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            self.train(OLD)
        self.assertEqual(list(self.used), list(range(16)))
        self.assertRegex(output.getvalue(), r"step=4 .*eval_score=")

    def test_max_steps_ends_it_with_a_value_though_no_evaluation_falls_there(self):
        link = self.assign(max_steps=2)
        self.train(OLD, every=3)
        self.assertEqual((link.steps(), len(self.used)), ([0.75, 1.5, 2], 8))
        link = self.assign(max_steps=7)
        self.train(OLD, every=3, step="global_step")
        self.assertEqual((link.steps(), len(self.used)), ([3, 6, 7], 7))

    def test_an_exploit_within_an_epoch_and_at_its_end_from_a_donor_with_no_decay(self):
        for limit in {}, {"max_steps": 16}:
            for step in 1.5, 2:
                with self.subTest(step=step, **limit):
                    donor = self.assign(stop_at=step)
                    self.train(OLD, every=2, **limit)
                    self.assertEqual(len(self.used), step * 4)
                    link = self.assign(restore_dir=donor.saved[step], start_step=step, params_changed=True)
                    self.train(NEW, every=2, **limit)
                    rates = {at: 0.002 * (1 - at / 16) for at in range(int(step * 4), 16)}
                    self.assertEqual(self.used, {at: [(lr, 0.2), (lr, 0)] for at, lr in rates.items()})
                    self.assertEqual(link.steps(), [half / 2 for half in range(int(step * 2) + 1, 9)])

    def test_sigterm_saves_after_the_current_batch_and_the_trial_goes_on_from_there(self):
        first, self.terminate_at = self.assign(), 4
        with self.assertRaises(SystemExit) as raised:
            self.train(OLD, **self.own_sigterm)
        self.assertEqual((raised.exception.code, list(first.saved)), (143, [1, 1.25]))
        link = self.assign(restore_dir=first.saved[1.25], start_step=1.25)
        self.train(OLD)
        self.assertEqual((link.steps(), list(self.used)), ([2, 3, 4], list(range(5, 16))))

    def test_an_exploit_that_the_program_ignores_fails_the_trial(self):
        self.assign(restore_dir=Path(self.folder), start_step=2, params_changed=True)
        with self.assertRaisesRegex(TrialError, r"=callback\.restore_path"):
            self.train(NEW, resume=False)

    def test_a_wrong_objective_is_named_at_the_first_evaluation(self):
        self.assign(metric="score", max_steps=1)
        with contextlib.redirect_stderr(io.StringIO()) as output:
            self.train(OLD)
        self.assertRegex(output.getvalue(), "the objective 'score' is not logged so far; .*eval_score")


class HuggingFace(Shared, unittest.TestCase):
    @property
    def own_sigterm(self):
        return {"enable_jit_checkpoint": True}

    def train(self, params, every=None, step="epoch", resume=True, **changes):
        callback = huggingface.TrialyardCallback(step=step)
        changes |= {"eval_strategy": "steps", "eval_steps": every} if every else {}
        each_step = on_huggingface.EachStep(self.each_step)
        trainer = on_huggingface.make_trainer(self.folder, params, [each_step], **changes)
        trainer.add_callback(callback)
        trainer.train(resume_from_checkpoint=callback.restore_path if resume else None)
        return trainer

    def test_several_data_sets_make_one_report_and_later_evaluations_replace_nothing(self):
        link = self.assign(max_steps=2)
        both = {"a": on_huggingface.ROWS, "b": on_huggingface.ROWS}
        best = {"load_best_model_at_end": True, "metric_for_best_model": "a_loss", "save_total_limit": 1}
        trainer = self.train(OLD, eval_dataset=both, eval_on_start=True, save_strategy="epoch", **best)
        self.assertEqual(
            [{"eval_a_score", "eval_b_score"} <= set(each) for _, each in link.reports], [True] * 2
        )
        trainer.evaluate()
        trainer.predict(on_huggingface.ROWS)
        self.assertEqual((link.steps("eval_a_score"), link.steps("test_score")), ([1, 2], [2]))
        AutoModelForSequenceClassification.from_pretrained(link.saved[2])
        self.assertTrue(Path(trainer.state.best_model_checkpoint).is_dir())

    def test_with_no_eval_strategy_each_epoch_is_reported(self):
        link = self.assign()
        self.train(OLD, eval_strategy="no", save_only_model=True)
        self.assertEqual(link.steps(), [1, 2, 3, 4])
        self.assertTrue((link.saved[4] / "optimizer.pt").exists())
        link = self.assign(metric="loss")
        self.train(OLD, eval_strategy="no", eval_dataset=None)
        self.assertEqual(link.steps("loss"), [1, 2, 3, 4])

    def test_steps_go_on_from_the_checkpoint_under_another_batch_size(self):
        donor = self.assign(stop_at=1)
        self.train(OLD)
        link = self.assign(restore_dir=donor.saved[1], start_step=1, params_changed=True, max_steps=3)
        self.train(NEW, per_device_train_batch_size=4)
        self.assertEqual(link.steps(), [2, 3])

    def test_the_example(self):
        tiny = on_huggingface.tiny_model().config
        tiny.update({"vocab_size": 8, "max_position_embeddings": 32})
        AutoModelForSequenceClassification.from_config(tiny).base_model.save_pretrained(self.folder)
        BertTokenizer().save_pretrained(self.folder)
        arguments = mock.patch.object(sys, "argv", ["finetune", "--model", self.folder])
        with arguments, contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_module("examples.huggingface.finetune", run_name="__main__")
        self.assertRegex(output.getvalue(), r"step=4 .*eval_accuracy=")


class Lightning(Shared, unittest.TestCase):
    @property
    def own_sigterm(self):
        return {}

    def train(self, params, every=None, step="epoch", resume=True, **changes):
        callback = lightning.TrialyardCallback(step=step)
        changes |= {"val_check_interval": every, "check_val_every_n_epoch": None} if every else {}
        trainer, rows = on_lightning.make_trainer(callback, **changes), on_lightning.ROWS
        model = on_lightning.Model(params, self.each_step)
        trainer.fit(model, rows, rows, ckpt_path=callback.restore_path if resume else None)
        return trainer

    def test_a_value_is_reported_only_at_the_step_that_logged_it(self):
        link = self.assign()
        trainer = self.train(OLD, check_val_every_n_epoch=2)
        trainer.validate(trainer.lightning_module, on_lightning.ROWS)
        trainer.test(trainer.lightning_module, on_lightning.ROWS)
        self.assertEqual((link.steps(), link.steps("test_score")), ([2, 4], [4]))
        self.assertEqual(
            [(step, each["epochs"]) for step, each in link.reports[:4]], [(n, n) for n in (1, 2, 3, 4)]
        )

    def test_min_epochs_does_not_hold_a_stopped_trial(self):
        self.assign(stop_at=1)
        self.train(OLD, min_epochs=3, min_steps=12)
        self.assertEqual(len(self.used), 4)
