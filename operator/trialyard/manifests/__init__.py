"""The pods and Services that a placed trial becomes."""
