"""Components for `torchx run -s trialyard`."""
