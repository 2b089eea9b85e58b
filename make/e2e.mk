.PHONY: e2e generate-deploy

# Makes a cluster for the run, unless E2E_KUBECONFIG names one. docs/install.md has the details.
e2e: install
	$(BIN)/python -m tests.e2e.cluster $(if $(E2E_KUBECONFIG),--kubeconfig "$(E2E_KUBECONFIG)") -- \
		$(BIN)/python -m pytest tests/e2e --verbose --durations=5 $(E2E_ARGS)

generate-deploy: install
	$(BIN)/python -m charts.generate
