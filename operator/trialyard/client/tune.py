"""`trialyard.tune`: from a training function to a finished job."""

import json
import math
import re
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from trialyard.api.base import Json
from trialyard.api.names import API_VERSION
from trialyard.api.status import JobPhase
from trialyard.api.units import parse_quantity
from trialyard.client.code_archive import Archive, pack
from trialyard.client.errors import TrialyardError
from trialyard.client.function import Function
from trialyard.client.job import Job
from trialyard.client.jobs import StrPath, load, started, target_of
from trialyard.client.pull import RESULTS
from trialyard.client.run import Run
from trialyard.client.space import Space, parameters_of, plain
from trialyard.client.submit import Submission
from trialyard.kube.kinds import TUNING_JOB

_PARALLELISM = 4


def tune(
    train: Callable[[Any], object],
    space: Space,
    *,
    metric: str,
    mode: Literal["max", "min"],
    max_trials: int = 20,
    max_steps: int | None = None,
    parallelism: int = _PARALLELISM,
    sandbox: bool = False,
    image: str | None = None,
    resources: Mapping[str, Any] | None = None,
    storage: str | None = None,
    env: Mapping[str, str] | None = None,
    name: str | None = None,
    spec: Mapping[str, Any] | None = None,
    quiet: bool = False,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: StrPath | None = None,
) -> Job:
    """Ships the folder of `train`, an SDK training function, searches `space`, and waits. Raises if it fails.

    `resources` is a bundle, such as `{"gpu": 0.5, "memory": "8Gi"}`, and `storage` is a claim or URL for
    checkpoints. `spec` holds any other fields of a TuningJob's spec, and replaces what is set here.
    """
    function = Function.find(train)
    if sandbox and (context or kubeconfig):
        raise TrialyardError("sandbox=True starts a cluster of its own, so it takes no context or kubeconfig")
    if not (sandbox or image):
        raise TrialyardError(
            'give image=, such as "python:3.12-slim", to run in a cluster, or else sandbox=True'
        )
    storage = storage or ("checkpoints" if sandbox else None)
    bundle = ({} if "size" in (resources or ()) else {"cpu": 1}) | plain(resources or {})
    template = {
        "image": image or "sandbox",
        "command": _command(function),
        "env": [{"name": key, "value": str(value).replace("$", "$$")} for key, value in (env or {}).items()],
        "bundles": [bundle],
        "storage": storage and {"url" if "://" in storage else "claimName": storage},
    }
    own = {
        "objective": {"metric": metric, "mode": mode},
        "parameters": parameters_of(space),
        "maxTrials": plain(max_trials),
        "maxSteps": plain(max_steps),
        "parallelism": parallelism,
        "trialTemplate": template,
    }
    merged = _merged(_merged({}, own), plain(spec or {}))
    default_name = re.sub("[^a-z0-9]+", "-", function.name.lower())[:40].strip("-") or "tune"
    body: Json = {"apiVersion": API_VERSION, "kind": TUNING_JOB.name, "metadata": {"name": default_name}}
    body["spec"] = _merged({"search": {"algorithm": "tpe" if merged.get("scheduler") else "auto"}}, merged)
    submission = Submission.prepare(
        body, code=_packed(function), name=name, new=name is None, source="tune()"
    )
    if sandbox:
        job = _in_sandbox(Run(submission, quiet=quiet), namespace, bundle)
    else:
        job = _waited_for(started(submission, target_of(namespace, context, kubeconfig)), quiet)
    if job.phase is JobPhase.FAILED:
        cause = next(each.message for each in job.status.conditions if each.type == "Failed")
        again = f"trialyard.load({str(job.path)!r})" if job.path else f"trialyard.get({job.name!r})"
        raise TrialyardError(f"{job.name} failed, and {again} has its trials: {cause}")
    return job


def _command(function: Function) -> list[str]:
    # A script reads its arguments again as a trial imports it. As JSON they are no placeholders.
    given = [json.dumps(sys.argv[1:]).replace("$", "\\u0024")] if function.in_script and sys.argv[1:] else []
    where = [function.file.replace("$", "$$"), *given] if function.file else []
    return ["python", "-m", "trialyard_sdk.call", f"{function.module}:{function.name}", *where]


def _merged(base: Json, patch: Mapping[str, Any]) -> Json:
    """As a merge patch: None removes a field."""
    merged = dict(base)
    for key, value in patch.items():
        own = merged[key] if isinstance(merged.get(key), dict) else {}
        merged[key] = _merged(own, value) if isinstance(value, dict) else value
    return {key: value for key, value in merged.items() if value is not None}


def _packed(function: Function) -> Archive:
    if function.folder is None:
        with tempfile.TemporaryDirectory() as empty:
            Path(empty, "README").write_text(f"{function.module} is installed in the image.\n")
            return pack(empty, wants_sdk=True)
    archive = pack(function.folder, wants_sdk=True)
    if function.file not in archive.sizes:
        raise TrialyardError(
            f"{function.file} would not be shipped with {function.folder}, since git ignores it"
        )
    return archive


def _in_sandbox(run: Run, namespace: str | None, bundle: Json) -> Job:
    from trialyard.client.sandbox_run import run_in_sandbox

    cpu = float(parse_quantity(bundle.get("cpu", 1)))
    [folder] = run_in_sandbox(
        run, namespace, RESULTS, None, cpu if cpu > 2 else None, math.ceil(bundle.get("gpu", 0))
    )
    return load(folder)


def _waited_for(job: Job, quiet: bool) -> Job:
    try:
        return job.wait(quiet=quiet)
    except KeyboardInterrupt:
        print(f"{job.name} goes on running; trialyard.get({job.name!r}) comes back to it.", file=sys.stderr)
        raise
