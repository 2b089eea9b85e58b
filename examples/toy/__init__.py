"""The two-parameter problem of the PBT paper."""
