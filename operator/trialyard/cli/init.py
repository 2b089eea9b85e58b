"""`trialyard init`."""

import json
import re
import shlex
from pathlib import Path

import click

from trialyard.cli.errors import Failure

_MANIFEST = """\
# This runs as it is, on a toy function. Put in your own parameters, image and command.
#   trialyard validate FILE         checks it
#   trialyard run FILE --sandbox    runs it on this machine
#   kubectl apply -f FILE           runs it on a cluster
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata:
  name: NAME
spec:
  objective:
    metric: loss  # read from lines that the program prints, such as "epoch=3 loss=0.25"
    mode: min     # min or max
    # goal: 0.01  # ends the job as soon as a trial reaches it

  parameters:
    - {name: lr, type: float, min: 0.001, max: 1, log: true}
    - {name: layers, type: int, min: 1, max: 4}
    # - {name: optimizer, type: choice, values: [sgd, adam]}
    # - {name: momentum, type: float, min: 0, max: 0.99, when: {parameter: optimizer, values: [sgd]}}

  search:
    # auto chooses what to try and how long to train it. Also: random, sobol, grid, tpe, cmaes.
    algorithm: auto

  maxTrials: 12     # the budget; or maxTotalSteps: 60, or timeout: 2h
  maxSteps: 9       # the epochs of a full trial
  # parallelism: 4  # the most trials at once

  trialTemplate:
    image: python:3.12-slim  # the sandbox ignores it, and runs the command on this machine
    # For your own program: command: [python, train.py]
    command:
      - python
      - -c
      - |
        import sys, time
        given = dict(argument.lstrip("-").split("=") for argument in sys.argv[1:])
        floor = abs(float(given["lr"]) - 0.1) + abs(int(given["layers"]) - 2) / 10
        for epoch in range(1, 10):
            time.sleep(0.2)
            print(f"epoch={epoch} loss={floor + 1 / epoch**2:.4f}")
    args: ["--lr=${params.lr}", "--layers=${params.layers}"]
    bundles:  # the pods of one trial
      - cpu: 500m
        memory: 256Mi
        # gpu: 1  # or a fraction, where the cluster shares its GPUs
    # storage: {claimName: shared}  # for checkpoints; an SDK trial can then be paused
"""


@click.command("init")
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--name", default="my-job", show_default=True, help="The job's name.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def command(file: Path | None, name: str, force: bool) -> None:
    """Write a commented manifest to start from, to FILE or else to standard output."""
    from trialyard.api.fields import DNS_SUBDOMAIN, MAX_NAME

    if len(name) > MAX_NAME or not re.fullmatch(DNS_SUBDOMAIN, name):
        raise Failure(f"--name must be at most {MAX_NAME} lower-case letters, digits, '-' and '.'")
    # Quoted, since a name such as `no` or `1e3` would not be read back as text.
    manifest = _MANIFEST.replace("NAME", json.dumps(name))
    if file is None or file == Path("-"):
        click.echo(manifest, nl=False)
        return
    try:
        with file.open("w" if force else "x", encoding="utf-8") as stream:
            stream.write(manifest)
    except FileExistsError:
        raise Failure(f"{file} exists; name another file, or pass --force") from None
    click.echo(f"Wrote {file}. Try it: trialyard run {shlex.quote(str(file))} --sandbox")
