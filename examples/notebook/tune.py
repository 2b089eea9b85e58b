# %% [markdown]
# # Tune a model from a notebook
# Run these cells from the repository's root, in VS Code or with Jupytext; or run
# `python -m examples.notebook.tune`. The training function is in a file, so that trials can import it.

# %%
import trialyard
from examples.toy.train import train

space = {"h0": trialyard.Float(0, 1), "h1": trialyard.Float(0, 1)}
job = trialyard.tune(train, space, metric="q", mode="max", max_trials=8, max_steps=10, sandbox=True)
print(job.best.params, job.best.value)

# %% The trials, and the winner's curves
print(job.dataframe().head())
history = job.history()
print(history[history.trial == job.best.trial])

# %% Its weights, and the job as an Optuna study
print((job.pull() / "checkpoint/theta.json").read_text())
print(job.to_optuna().best_params)
