"""A stand-in for the kubelets of all sandbox nodes. It runs each container as a local process."""
