"""Manifests for the tests, changed by short pieces of YAML."""

import json

from trialyard.api.documents import read_documents
from trialyard.client.manifest import problems

JOB = """
objective: {metric: accuracy, mode: max}
parameters: [{name: lr, type: float, min: 1e-4, max: 0.1}]
maxTrials: 4
trialTemplate: {image: train, bundles: [{cpu: 1}]}
"""
GROUP = "{image: train, bundles: [{cpu: 1}]}"


def read(text):
    (document,) = read_documents(text.encode())
    return document.body


def merged(base, changes):
    """As a merge patch does it, except that null is kept."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def _manifest(kind, spec, changes, name):
    spec = merged(read(spec), read(changes) if isinstance(changes, str) else changes)
    return {"apiVersion": "trialyard.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def job(changes="{}", name="search"):
    return _manifest("TuningJob", JOB, changes, name)


def group(changes="{}", name="training"):
    return _manifest("TrialGroup", GROUP, changes, name)


def problems_of(manifest):
    (document,) = read_documents(json.dumps(manifest).encode())
    return problems(document)
