# PyTorch and TorchX have an environment of their own: TorchX cannot share one with the operator.
TORCH_VENV := .venv-torch
MLFLOW_VENV := .venv-mlflow
# torch's rendezvous listens on every address, so the tests get a network with no other than loopback.
LOOPBACK_ONLY := unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user)

.PHONY: install-torch test-torch

install-torch: $(TORCH_VENV)/.installed ## Install PyTorch, Lightning, Transformers and TorchX in .venv-torch

# pip for torch, since it heeds a pip.conf that names a CPU build; uv for the rest, since it is far quicker.
$(TORCH_VENV)/.installed: requirements/torch.txt sdk/pyproject.toml | install
	test -x $(TORCH_VENV)/bin/python || $(BIN)/python -m venv --without-pip $(TORCH_VENV)
	grep -v '^torch==' requirements/torch.txt | \
		$(BIN)/uv pip install --quiet --python $(TORCH_VENV) --no-deps --requirement - --editable sdk
	$(BIN)/python -m pip --python $(TORCH_VENV) install --quiet --disable-pip-version-check --no-compile \
		--constraint requirements/torch.txt torch
	touch $@

$(MLFLOW_VENV)/.installed: requirements/mlflow.txt | install
	test -x $(MLFLOW_VENV)/bin/python || $(BIN)/python -m venv --without-pip $(MLFLOW_VENV)
	$(BIN)/uv pip install --quiet --python $(MLFLOW_VENV) --no-deps --requirement requirements/mlflow.txt
	touch $@

test-torch: export HF_HUB_DISABLE_TELEMETRY := 1
test-torch: export HF_HUB_OFFLINE := 1
test-torch: install install-torch $(MLFLOW_VENV)/.installed ## Test PyTorch, the callbacks, TorchX and export on the sandbox
	$(TORCH_VENV)/bin/python -m unittest discover --start-directory tests/torch/components --buffer
	$(BIN)/python -c 'from trialyard.sandbox import binaries; binaries.control_plane()'
	$(LOOPBACK_ONLY) sh -c 'ip link set lo up && exec $(BIN)/pytest tests/torch'
