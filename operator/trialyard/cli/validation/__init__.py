"""Checks manifests with no cluster, for `validate`, `plan` and `run`."""
