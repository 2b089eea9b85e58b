"""Fine-tunes a text classifier. It runs the same way outside a cluster."""

import argparse
import tempfile

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    EvalPrediction,
    Trainer,
    TrainingArguments,
    set_seed,
)

import trialyard_sdk
from examples.huggingface.tickets import TEAMS, messages
from trialyard_sdk.huggingface import TrialyardCallback

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="distilbert/distilbert-base-uncased", help="its name or its folder")
model_name = parser.parse_args().model
tokenizer = AutoTokenizer.from_pretrained(model_name)
training, held_out = (
    [{**tokenizer(text), "label": label} for text, label in messages(part)] for part in (False, True)
)


def accuracy(prediction: EvalPrediction) -> dict[str, float]:
    return {"accuracy": (prediction.predictions.argmax(axis=1) == prediction.label_ids).mean()}


def train(trial: trialyard_sdk.Trial) -> None:
    set_seed(trial.seed)
    model = AutoModelForSequenceClassification.from_pretrained(model_name, num_labels=len(TEAMS))
    # Only DistilBERT's top layer and the head learn, so that a CPU will do.
    model.base_model.requires_grad_(False)
    model.base_model.transformer.layer[-1].requires_grad_(True)
    callback = TrialyardCallback()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            output_dir=scratch,
            learning_rate=trial.params["lr"],
            weight_decay=trial.params["weight_decay"],
            num_train_epochs=trial.max_steps,
            per_device_train_batch_size=16,
            per_device_eval_batch_size=64,
            eval_strategy="epoch",
            save_strategy="no",
            seed=trial.seed,
            disable_tqdm=True,
        )
        trainer = Trainer(
            model,
            arguments,
            train_dataset=training,
            eval_dataset=held_out,
            processing_class=tokenizer,
            compute_metrics=accuracy,
            callbacks=[callback],
        )
        trainer.train(resume_from_checkpoint=callback.restore_path)


if __name__ == "__main__":
    trialyard_sdk.run(train, defaults={"lr": 3e-4, "weight_decay": 0.01}, max_steps=4)
