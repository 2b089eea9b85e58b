"""The container that `objective.source` adds to a pod. It prints a file's reports, and its log is read.

It runs beside every trial, so it imports only the standard library.
"""
