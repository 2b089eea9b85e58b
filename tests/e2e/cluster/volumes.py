"""A default StorageClass that serves ReadWriteMany claims from a folder that every node sees."""

import json

from tests.e2e.cluster.tools import run

_COUNT = 32


def provide(folder, path_on_nodes, environment):
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    items = [
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "shared", "annotations": default},
            "provisioner": "kubernetes.io/no-provisioner",
        }
    ]
    for index in range(_COUNT):
        name = f"shared-{index}"
        (folder / name).mkdir(parents=True)
        (folder / name).chmod(0o777)  # fsGroup does not apply to a hostPath
        spec = {
            "storageClassName": "shared",
            "accessModes": ["ReadWriteMany", "ReadWriteOnce"],
            "capacity": {"storage": "100Gi"},
            "hostPath": {"path": f"{path_on_nodes}/{name}"},
        }
        items.append(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
        )
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    run("kubectl", "create", "--filename=-", input=manifest, env=environment)
