apiVersion: v2
name: trialyard
description: Runs hyperparameter tuning jobs, and says why a trial waits
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [hyperparameter-tuning, machine-learning, scheduling]
