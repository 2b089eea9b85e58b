"""The TRIALYARD_ variables that a trial's program sees."""

import json
import re

from trialyard.api.base import Params
from trialyard.api.placeholders import parameters_named
from trialyard.manifests.definition import Definition
from trialyard.manifests.files import PARAMS_FILE
from trialyard.manifests.launch import Launch, is_group
from trialyard.manifests.layout import Layout
from trialyard.manifests.sidecar import OUTPUT_DIR

CREDENTIALS_DIR = "/var/run/secrets/trialyard.dev"

_PER_TRIAL = re.compile(
    r"TRIALYARD_(PARAMS|PARAMS_FILE|TRIAL|ATTEMPT|SEED|TRIAL_DIR|RESTORE_DIR|CHECKPOINT_DIR|START_STEP|UNTIL_STEP)\b"
    r"|trialyard\.dev/(trial|attempt)"
)


def identity_variables(trial: str, attempt: int, params: Params, seed: int) -> dict[str, str]:
    return {
        "TRIALYARD_PARAMS": json.dumps(params),
        "TRIALYARD_TRIAL": trial,
        "TRIALYARD_ATTEMPT": str(attempt),
        "TRIALYARD_SEED": str(seed),
    }


def trial_variables(launch: Launch, gpu_fraction: float | None) -> dict[str, str]:
    definition = launch.definition
    values: dict[str, object] = {
        "JOB": definition.job_name or None,
        "PARAMS_FILE": PARAMS_FILE,
        "OUTPUT_DIR": OUTPUT_DIR if definition.has_source else None,
        "URL": definition.access.report_url,
        "TOKEN_FILE": f"{CREDENTIALS_DIR}/token",
        "CA_FILE": f"{CREDENTIALS_DIR}/ca.crt" if definition.access.ca_certificate else None,
        "GPU_FRACTION": f"{gpu_fraction:g}" if gpu_fraction else None,
        "START_STEP": launch.start_step,
        "UNTIL_STEP": launch.until_step,
    }
    layout = Layout.of(definition)
    if layout and layout.url:
        # The SDK sets the rest, once it has made those folders.
        values |= {"STORAGE_URL": layout.url, "STORAGE_DIR": layout.mount}
    elif layout:
        values |= {
            "STORAGE_DIR": layout.mount,
            "CONF_DIR": layout.absolute("conf"),
            "TRIAL_DIR": layout.absolute(layout.trial_dir(launch.trial)),
            "CHECKPOINT_DIR": launch.checkpoint_dir and layout.absolute(launch.checkpoint_dir),
            "RESTORE_DIR": launch.restore_dir,
        }
    named = {f"TRIALYARD_{name}": str(value) for name, value in values.items() if value is not None}
    return identity_variables(launch.trial, launch.attempt, launch.params, launch.seed) | named


def pod_outlives_trial(definition: Definition) -> bool:
    """Whether a pod can go on to another trial: nothing in its arguments would then be stale."""
    if definition.queue:
        # Between two trials Kueue would not count it.
        return False
    text = definition.template.model_dump_json()
    names_trial = (
        definition.has_source
        or definition.template.pass_params
        or parameters_named(text)
        or _PER_TRIAL.search(text)
    )
    return definition.kind == "TuningJob" and not is_group(definition) and not names_trial
