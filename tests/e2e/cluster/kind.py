"""A kind cluster, for a machine where a Docker engine runs."""

import json
import subprocess

from tests.e2e.cluster import images, volumes
from tests.e2e.cluster.tools import ROOT, run, say, unpack_release
from trialyard.sandbox.binaries import ensure

_VOLUMES = "/mnt/volumes"


def run_in_cluster(command, folder, nodes, environment):
    kind, name = ensure("kubernetes-kind") / "kind", f"--name={folder.name.replace('_', '0').lower()}"
    environment = environment | {
        "KUBECONFIG": str(folder / "kubeconfig"),
        "E2E_RESTART_KUBELET": 'docker exec "$NODE" systemctl restart kubelet',
    }
    for image, (dockerfile, *_) in images.DOCKERFILES.items():
        say(f"Building {image}")
        run("docker", "build", "--file", ROOT / dockerfile, "--tag", image, ROOT)
    (folder / "release").mkdir()
    run("docker", "build", "--tag", images.RELEASED_OPERATOR, unpack_release(folder / "release"))

    (folder / "volumes").mkdir()
    worker = {"role": "worker", "extraMounts": [{"hostPath": f"{folder}/volumes", "containerPath": _VOLUMES}]}
    machines = [{"role": "control-plane"}, *[worker] * nodes]
    config = json.dumps({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": machines})
    say(f"Starting kind with {nodes} workers")
    try:
        run(kind, "create", "cluster", name, "--config=-", "--wait=5m", input=config, env=environment)
        run(
            kind, "load", "docker-image", name, *images.DOCKERFILES, images.RELEASED_OPERATOR, env=environment
        )
        # kind's own default class serves one node only.
        run("kubectl", "delete", "storageclass", "standard", env=environment)
        volumes.provide(folder / "volumes", _VOLUMES, environment)
        run("kubectl", "wait", "nodes", "--all", "--for=condition=Ready", "--timeout=5m", env=environment)
        return subprocess.run(command, env=environment).returncode
    finally:
        run(kind, "delete", "cluster", name, env=environment)
