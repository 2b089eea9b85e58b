"""Small real jobs."""

import json
from pathlib import Path

HOSTILE = "</script><img src=x onerror=alert(1)>"
NOTES = [HOSTILE, "=1+1", "[bold]\x1b[2J&amp;"]
RESTRICTED = {
    "spec": {
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [
            {
                "name": "trial",
                "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            }
        ],
    }
}
CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "shared"},
    "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}},
}


def template(*command, **more):
    return {
        "image": "busybox",
        "command": list(command),
        "bundles": [{"cpu": 1}],
        "podTemplate": RESTRICTED,
        **more,
    }


def group(name, script, **more):
    spec = template("sh", "-c", script, **more)
    return {"apiVersion": "trialyard.dev/v1", "kind": "TrialGroup", "metadata": {"name": name}, "spec": spec}


def job(name, trial_template, **spec):
    common = {
        "objective": {"metric": "score", "mode": "max"},
        "parameters": [{"name": "lr", "type": "float", "min": 0.01, "max": 1, "log": True}],
        "search": {"seed": 3},
        "maxTrials": 1,
        "trialTemplate": trial_template,
    }
    return {
        "apiVersion": "trialyard.dev/v1",
        "kind": "TuningJob",
        "metadata": {"name": name},
        "spec": common | spec,
    }


def sdk_job(name, env=(), **spec):
    program = str(Path(__file__).with_name("sdk_program.py"))
    return job(name, template("python", program, storage={"claimName": "shared"}, env=list(env)), **spec)


def write(path, *documents):
    path.write_text("\n---\n".join(json.dumps(document, indent=1) for document in documents))
    return path
