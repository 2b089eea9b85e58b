"""Copies a job to where people compare runs. A destination is one file with a `Destination`."""
