"""A local cluster: a real control plane, with processes for pods."""
