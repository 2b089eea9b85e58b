"""The Python API, and all that the commands do to a cluster or a results folder."""
