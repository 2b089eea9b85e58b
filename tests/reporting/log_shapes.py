"""The shapes in which training programs print one round, with made-up numbers.

In a shape, `{s}` is the round's step, `{v}` its validation value, and `{t}` and `{u}` are other values.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    metric: str
    round: str
    first: int = 1
    every: int = 1
    head: str = ""
    tail: str = ""
    step_metric: str | None = None


READ_RIGHT = {
    "a heading": Shape("Acc", "Epoch {s}/24\n-----\ntrain Loss: {u} Acc: {t}\nval Loss: {u} Acc: {v}\n", 0),
    "a heading, not validated each time": Shape(
        "val_mae", "Epoch {s}/900\n60/60 - 2s - 31ms/step - loss: {t} - val_mae: {v}", 5, 5
    ),
    "a heading and indented lines": Shape(
        "Loss", "Epoch: {s:02} | Time: 0m 4s\n\tTrain Loss: {t} | PPL: {u}\n\t Val. Loss: {v} | PPL: {u}"
    ),
    "a heading after a setting": Shape("f1", "== epoch {s} ==\nf1={v}", 2, 2, head="Namespace(epoch=80)"),
    "a line that closes the epoch": Shape("f1", "f1={v}\nEpoch {s} finished"),
    "a setting and no steps": Shape("f1", "f1={v}", head="epoch: 80\nlr: 0.1"),
    "prose and no steps": Shape("f1", "f1={v} time=12", head="Loaded a model (epoch 90)\nlr step 30"),
    "one line before each report": Shape("f1", "Evaluating at step {s}...\nf1={v}", 500, 500),
    "numbered stages and no steps": Shape("f1", "f1={v}", head="Step 1/2: load\nStep 2/2: fit"),
    "an inner loop and no epochs": Shape("f1", "step 20/40 loss={t}\nstep 40/40 loss={u}\nf1={v}"),
    "a rank before each line": Shape("f1", "0: f1={v}"),
    "a rank in brackets": Shape("f1", "[3] f1={v}"),
    "the best so far": Shape("acc", "acc: {v}\nbest acc: {best}"),
    "the best on the same line": Shape("acc", "epoch {s} acc: {v} best acc: {best}"),
    "the best at the end": Shape("acc", "epoch {s} acc: {v}", tail="best acc: {best} at epoch 1"),
    "a closing test": Shape("loss", "epoch {s} valid loss: {v}", tail="test loss: 0.123"),
    "prose beside reports": Shape("acc", "epoch={s} acc={v}\nsaving the model with acc {v}"),
    "a leading round": Shape("test", "{s}:\tlearn: {t}\ttest: {v}\tbest: {u} (7)\ttotal: 9ms", 0, 20),
    "a round in brackets": Shape("l2", "[{s}]\ttraining's l2: {t}\tvalid_1's l2: {v}", 10, 10),
    "batches, then their mean": Shape(
        "Top1",
        "Train: {s} [ 5/12 ( 42%)] Top1: {t} ({u})\nTest: [ 0/8] Top1: {t} ({t})\n"
        "Test: [ 4/8] Top1: {u} ({t})\nTest: [ 8/8] Top1: {u} ( {v})",
        0,
    ),
    "the epoch after a word": Shape("mIoU", "runner - Epoch(val) [{s}][25/25]  mIoU: {v}  time: {t}", 4, 4),
    "no signs": Shape(
        "ppl",
        "inner | epoch {s:03}:  40 / 64 ppl={t}, lr=1\nvalid | epoch {s:03} | ppl {v} | n 5\n"
        "train | epoch {s:03} | ppl {u} | n 5",
    ),
    "PyTorch's ImageNet example": Shape(
        "Acc@1",
        "Epoch: [{s}][ 11/40]\tAcc@1  {t} ( {u})\nTest: [ 1/9]\tAcc@1  {u} ( {u})\n *   Acc@1 {v} Acc@5 {t}",
        0,
    ),
    "PyTorch's language model": Shape(
        "loss",
        "| epoch {s:3} |   200/ 2983 batches | lr 20.00 | loss  {t}\n"
        "| end of epoch {s:3} | time: 9.1s | valid loss  {v} | valid ppl {u}",
        tail="| End of training | test loss  0.12 | test ppl 1.13",
    ),
    "torchvision": Shape(
        "Acc@1", "Epoch: [{s}]  [10/50]  acc1: {t} ({u})\nTest:  Total time: 0:00:02\nTest:  Acc@1 {v}", 0
    ),
    "Caffe": Shape(
        "accuracy",
        "I0101 solver.cpp:330] Iteration {s}, Testing net (#0)\n"
        "I0101 solver.cpp:397]     Test net output #0: accuracy = {v}",
        0,
        500,
        head="test_iter: 100\nmax_iter: 9000",
    ),
    "Chainer": Shape("val/acc", "{s}      470    {t}    {v}", head="epoch  iteration  main/loss  val/acc"),
    "DeepSpeed": Shape(
        "ppl", "[Rank 0] step=10, skipped=0\n*** Evaluating perplexity, Epoch {s}/16 ***\nppl: {v}", 0
    ),
    "Detectron2": Shape(
        "AP50",
        "[01/02 03:04:05 d2.utils.events]:  eta: 0:01:00  iter: {before}  total_loss: {t}\n"
        "[01/02 03:04:05 d2.utils.events]:  eta: 0:01:00  iter: {s}  total_loss: {t}\n"
        "|   AP   |  AP50  |\n|:------:|:------:|\n| {u} | {v} |\n"
        "|  AR  |  AR50  |\n| {u} | {t} |\n"
        "[01/02 03:04:06 d2.evaluation.testing]: copypaste: AP,AP50\n"
        "[01/02 03:04:06 d2.evaluation.testing]: copypaste: {u},{v}",
        499,
        500,
    ),
    "ESPnet": Shape(
        "acc",
        "(trainer:1) INFO: {s}/50epoch started\n(trainer:2) INFO: {s}epoch:train:1-9batch: acc={u}\n"
        "(trainer:3) INFO: {s}epoch results: [train] loss={u}, acc={t}, [valid] loss={u}, acc={v}",
    ),
    "fastai": Shape(
        "accuracy",
        "{s}         {t}    {u}    {v}  00:12     \nBetter model found at epoch {s} with accuracy value: 1.",
        0,
        head="epoch     train_loss  valid_loss  accuracy  time    ",
    ),
    "Flair": Shape(
        "f-score",
        "epoch {s} - iter 8/45 - loss {t}\nEPOCH {s} done: loss {t} - bad epochs 0\n"
        "DEV : loss {u} - f-score {v}\nTEST : loss {u} - f-score {t}",
    ),
    "Gluon": Shape(
        "accuracy",
        "Epoch[{s}] Batch [49]\tSpeed: 9 samples/sec\n[Epoch {s}] training: accuracy={t}\n"
        "[Epoch {s}] validation: accuracy={v}",
        0,
    ),
    "Ignite": Shape(
        "accuracy",
        "Training Results - Epoch[{s}] Avg accuracy: {t}\nValidation Results - Epoch[{s}] Avg accuracy: {v}",
    ),
    "Lightning": Shape("val_loss", "Epoch {s}: 100%|##| 9/9 [00:01<00:00, 8it/s, v_num=0, val_loss={v}]", 0),
    "Megatron": Shape(
        "lm loss",
        " iteration {s:8}/  90000 | consumed samples: 640 | loss scale: 1.0 |\n"
        " validation loss at iteration {s} | lm loss: {v}E+00 | PPL: {u} |",
        250,
        250,
    ),
    "OpenNMT": Shape(
        "Validation accuracy",
        "[2025-01-02 INFO] Step {s}/900000; acc: {t}; 2214/2168 tok/s; 950 sec\n"
        "[2025-01-02 INFO] Train accuracy: {t}\n[2025-01-02 INFO] Validation accuracy: {v}",
        2000,
        2000,
    ),
    "PaddleClas": Shape(
        "top1",
        "ppcls INFO: [Train][Epoch {s}/120][Iter: 10/304]top1: {t}\n"
        "ppcls INFO: [Train][Epoch {s}/120][Avg]top1: {u}\n"
        "ppcls INFO: [Eval][Epoch {s}][Iter: 10/32]top1: {t}\nppcls INFO: [Eval][Epoch {s}][Avg]top1: {v}",
    ),
    "RLlib": Shape(
        "reward_mean",
        "Result for PPO:\n  done: false\n  reward_mean: {v}\n  sampler:\n    reward_mean: {v}\n"
        "  timesteps_total: {s}000\n  training_iteration: {s}\n",
    ),
    "RLlib by its time steps": Shape(
        "reward_mean",
        "Result for PPO:\n  reward_mean: {v}\n  sampler:\n    reward_mean: {v}\n  timesteps_total: {s}\n",
        4000,
        4000,
        step_metric="timesteps_total",
    ),
    "a box of names and values": Shape(
        "return",
        "-----\n| fps | 9 |\n| frames | {before} |\n-----\n| return | {v} |\n| frames | {s} |\n-----",
        512,
        512,
        step_metric="frames",
    ),
    "scikit-learn's networks": Shape("Validation score", "Iteration {s}, loss = {t}\nValidation score: {v}"),
    "scikit-learn's boosting": Shape(
        "Train Loss", "{s:10} {v:>16}   0.42s", 10, 10, head="      Iter       Train Loss   Remaining Time "
    ),
    "skorch": Shape(
        "valid_acc",
        "{s:7}        {t}       \x1b[32m{v}\x1b[0m  0.31",
        head="  epoch    train_loss    valid_acc     dur\n-------  ------------  -----------  ------",
    ),
    "spaCy": Shape(
        "ENTS_F",
        "  0  {s:6}    {t}   {v}  {u}",
        0,
        200,
        head="E    #       LOSS NER  ENTS_F  SCORE\n---  ---",
    ),
    "SpeechBrain": Shape("loss", "epoch: {s}, lr: 1e-3 - train loss: {t} - valid loss: {v}, valid WER: {u}"),
    "torchtune": Shape("loss", "Step {s} | loss:{v} lr:2e-05 tokens_per_second_per_gpu:{t}"),
    "a table for each class": Shape(
        "mAP",
        "  Epoch   mem   box\n  {s}/99   1.2G   {t}: 100%|##| 4/4\n"
        "  Class   N   mAP: 100%|##| 2/2\n  all   90   {v}\n  cat   40   {t}\n  dog   50   {u}",
    ),
    "a table once more, for the best weights": Shape(
        "AP95",
        "  Epoch   box\n  {s}/9   {t}\n  Class   Box(P   AP95): 100%|##| 2/2\n  all   {u}   {v}",
        tail="Validating best.pt...\n  Class   Box(P   AP95): 100%|##| 2/2\n  all   0.5   {best}",
    ),
    "a table as lists": Shape("auc", "[{s}, {v}, '00:12']", 0, head="['epoch', 'auc', 'time']"),
    "a column for each split": Shape("f1", "Epoch {s}\n| | train | val | test |\n| f1 | {t} | {v} | {u} |"),
    "a row for each split": Shape(
        "f1", "Epoch {s}\n| on | f1 |\n| train | {t} |\n| vali | {v} |\n| test | {u} |"
    ),
    "the split after the value": Shape(
        "f1", "epoch={s} f1={t} phase=train\nepoch={s} f1={v} phase=val\nepoch={s} f1={u} phase=test"
    ),
    "the split after the name": Shape("f1", "epoch {s} f1 (val): {v} f1 (train): {t}"),
    "a unit after the name": Shape("Acc", "Epoch {s} Acc (%): {v}"),
    "a sentence": Shape("accuracy", "Epoch {s}, the accuracy is {v}"),
    "the step after the name": Shape("Loss", "Loss after epoch {s}: {v}", 0),
    "pairs": Shape("top1", "epoch {s} [('loss', {t}), ('top1', {v})]"),
    "the epoch of the best": Shape("dice", "epoch: {s} dice: {v} best dice: {best} at epoch: 2", 2, 2),
    "the best round again": Shape(
        "auc", "[10:01:02] [{s}]\tauc: {v}", 10, 10, tail="Stopped, best iteration is:\n [13]\tauc: 0.99"
    ),
    "an epoch's last batch": Shape("val_f1", "Epoch {s}/9, Step 391/391, val_f1: {v}"),
    "iterations, and batches of validation": Shape(
        "mIoU",
        "Iter(train) [{s}/1600] loss: {t}\nIter(val) [5/50] eta: 9\nIter(val) [50/50] mIoU: {v}",
        400,
        400,
    ),
    "one count before each table": Shape(
        "AP", "iter: {s}  total_loss: {t}\n| AP | AR |\n| {v} | {u} |", 499, 500
    ),
    "PaddlePaddle": Shape(
        "acc",
        "Epoch {s}/4\nstep 40/93 - acc: {u} - 9ms/step\nstep 93/93 - loss: {u} - acc: {t} - 9ms/step\n"
        "Eval begin...\nstep 10/15 - acc: {u} - 5ms/step\nstep 15/15 - acc: {v} - 5ms/step",
    ),
    "CSV": Shape("auc", "{s},{t},{v}", 3, 3, head="epoch,loss,auc"),
}

# Only once a line of validation has come is it known that the others are of training.
TRAINING_UNNAMED = {
    "Megatron": Shape(
        "lm loss", "iteration {s}/900 | lm loss: {t}\nvalidation at iteration {s} | lm loss: {v}"
    ),
    "AllenNLP": Shape("f1", "Epoch {s}/9\nf1: {t} ||: 100%|##| 9/9\nValidating\nf1: {v} ||: 100%|##| 3/3", 0),
    "torchtitan": Shape("loss", "step: {s}  loss: {t}\nvalidate step: {s}  loss: {v}", 10, 10),
}

# The warning that each must get.
UNSURE = {
    "a step that starts again": (
        "StepsWentBack",
        Shape("Loss", "Epoch [{s}/5], Step [{back}/200], Loss: {v}"),
    ),
    "two folds": ("StepsWentBack", Shape("f1", "epoch={s} f1={v}", tail="epoch=1 f1=0.5")),
    "a misspelt stepMetric": ("StepNotFound", Shape("f1", "epoch={s} f1={v}", step_metric="epcoh")),
    "a misspelt stepMetric in a block": ("StepNotFound", Shape("f1", "  f1: {v}", step_metric="epcoh")),
    "a count of another name": ("StepsCounted", Shape("f1", "num_updates={s} f1={v}", 50, 50)),
    "a count before its name": ("StepsCounted", Shape("f1", "after {s} steps\nf1={v}", 50, 50)),
    "a count with no name": ("StepsCounted", Shape("loss", "[1, {s:5}] loss: {v}", 2000, 2000)),
    "a count in brackets": ("StepsCounted", Shape("f1", "writer.py:48] [{s}] f1={v}", 500, 500)),
    "rounds from 0 that skip": ("StepsCounted", Shape("valid-auc", "[{s}]\tvalid-auc:{v}", 0, 25)),
    "a report before the first heading": ("StepsCounted", Shape("f1", "Epoch {s}\nf1={v}", head="f1=0.1")),
    "a box with no stepMetric": (
        "StepsCounted",
        Shape("return", "-----\n| return | {v} |\n| total_timesteps | {s} |", 512, 512),
    ),
    "only batches": (
        "PartOfEpoch",
        Shape("acc1", "Epoch: [{s}] [0/9] acc1: {t}\nTest: [0/20] acc1: {v} ({v})"),
    ),
    "validation that starts late": (
        "MixedLines",
        Shape("loss", "epoch {s} val loss={v}", 3, head="epoch 1 train loss=2\nepoch 2 train loss=1"),
    ),
    "validation only at the start": (
        "MixedLines",
        Shape("loss", "epoch {s} train loss={v}", head="epoch 0 val loss=2"),
    ),
    "lines with and without a sign": ("MixedLines", Shape("loss", "iter {s} loss={t}\nTest loss {v}")),
    "sections and no steps": ("MixedLines", Shape("f1", "Training\nf1={t}\nValidation\nf1={v}")),
    "steps and epochs": ("MixedSteps", Shape("f1", "epoch={s} f1={v}", head="step=0 f1=0.1")),
    "a mean and a spread": ("TwoValues", Shape("f1", "epoch={s} f1={v} (0.01)")),
}


def printed(shape, rng, rounds=4):
    """A log of that shape, and its steps with their values. Higher is better."""
    lines, expected = [shape.head], []
    # Apart from each other, so that none passes for another that was rounded.
    values = [f"{number / 50:.4f}" for number in rng.sample(range(1, 50), 3 * rounds)]
    for at in range(rounds):
        step, (value, train, other) = shape.first + at * shape.every, values[3 * at : 3 * at + 3]
        expected.append((step, float(value)))
        best = max(value for _, value in expected)
        back = 100 + at % 2 * 100
        lines.append(
            shape.round.format(s=step, v=value, t=train, u=other, best=best, before=step - 1, back=back)
        )
    return "\n".join([*lines, shape.tail.format(best=best)]), expected
