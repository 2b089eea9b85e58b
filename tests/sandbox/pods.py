"""Pods for the sandbox's own tests."""

import contextlib

import psutil

from tests.harness import wait_for

# Prints the id of a grandchild that has left both its parent and its session, then its own.
ESCAPING = "(setsid sleep 1000 & echo $!); echo $$$$; exec sleep 1000"


def shell(script, name="main", **fields):
    return {"name": name, "image": "none", "command": ["sh", "-c", script], **fields}


def pod(name, *containers, **spec):
    spec = {"restartPolicy": "Never", "shareProcessNamespace": True, "containers": list(containers), **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def reaches(cluster, name, phase):
    """The pod's status, once it is in that phase."""

    def status():
        current = cluster.get("Pod", name)["status"]
        return current["phase"] == phase and current

    return wait_for(status, what=f"{name} to be {phase}")


def state(status, kind):
    return status.get("containerStatuses", [{"state": {}}])[0]["state"].get(kind)


def printed(cluster, name, lines=1):
    reaches(cluster, name, "Running")
    wait_for(lambda: cluster.log(name).count("\n") >= lines)
    return cluster.log(name).splitlines()


def alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False
