"""The `trialyard` scheduler for TorchX. It needs the `torchx` extra; nothing else in the SDK does."""
