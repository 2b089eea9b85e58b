"""Trialyard runs hyperparameter tuning jobs on Kubernetes and places their trials."""
