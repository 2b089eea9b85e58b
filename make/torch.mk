# PyTorch and TorchX have an environment of their own: TorchX cannot share one with the operator.
TORCH_VENV := .venv-torch
# torch's rendezvous listens on every address, so the tests get a network with no other than loopback.
LOOPBACK_ONLY := unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user)

.PHONY: install-torch test-torch

install-torch: $(TORCH_VENV)/.installed ## Install PyTorch, Lightning and TorchX in .venv-torch

$(TORCH_VENV)/.installed: requirements/torch.txt sdk/pyproject.toml | install
	$(BIN)/python -m venv $(TORCH_VENV)
	$(TORCH_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement requirements/torch.txt
	$(TORCH_VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps --editable sdk
	touch $@

test-torch: install install-torch ## Test the PyTorch examples and the TorchX scheduler on the sandbox
	$(TORCH_VENV)/bin/python -m unittest discover --start-directory tests/torch/components --buffer
	$(BIN)/python -c 'from trialyard.sandbox import binaries; binaries.control_plane()'
	$(LOOPBACK_ONLY) sh -c 'ip link set lo up && exec $(BIN)/pytest tests/torch'
