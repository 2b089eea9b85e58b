"""Decisions on trials and jobs. They are given the time, and do no I/O."""
