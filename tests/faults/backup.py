"""A backup of a namespace's jobs, and its restore in Velero's way."""

from tests.harness import wait_for

# Velero goes by the alphabet, so TrialGroups come before their jobs.
_KINDS = ("TrialGroup", "TuningJob")


def back_up(cluster):
    return [item for kind in _KINDS for item in cluster.list(kind)]


def lose_cluster(cluster):
    """What is left is as good as a new cluster with the same volume."""
    for kind in (*_KINDS, "Service", "Pod"):
        wait_for(lambda kind=kind: cluster.delete_all(kind, cluster.namespace), what=f"every {kind} to go")


def restore(cluster, backup, remap_owners):
    """Each object gets a new UID and no owner, and its status only after it has been created."""
    new_uids = {}
    for item in backup:
        old = item["metadata"]
        metadata = {key: old[key] for key in ("name", "labels", "annotations") if key in old}
        new_uids[old["uid"]] = cluster.apply({**item, "metadata": metadata})["metadata"]["uid"]
        if "status" in item:
            cluster.patch(item["kind"], old["name"], {"status": item["status"]}, subresource="status")
    for item in backup:
        if remap_owners and (owners := item["metadata"].get("ownerReferences")):
            remapped = [{**owner, "uid": new_uids[owner["uid"]]} for owner in owners]
            cluster.patch(item["kind"], item["metadata"]["name"], {"metadata": {"ownerReferences": remapped}})
