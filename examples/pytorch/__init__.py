"""PyTorch on several pods, elastic, and under Lightning."""
