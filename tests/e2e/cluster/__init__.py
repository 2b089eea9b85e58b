"""Makes a cluster with real kubelets and Trialyard's images, and runs a command against it."""
