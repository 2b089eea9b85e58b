"""Snapshot, decide, write."""
