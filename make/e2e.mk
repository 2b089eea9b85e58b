.PHONY: e2e generate-deploy image-pins

# Makes a cluster for the run, unless E2E_KUBECONFIG names one. CONTRIBUTING.md has the details.
e2e: install
	$(BIN)/python -m tests.e2e.cluster $(if $(E2E_KUBECONFIG),--kubeconfig "$(E2E_KUBECONFIG)") -- \
		$(BIN)/python -m pytest tests/e2e --verbose --durations=5 $(E2E_ARGS)

generate-deploy: install
	$(BIN)/python -m charts.generate

PIN_LIKE_DEV = $(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 \
	--python-platform linux --constraint requirements/dev.txt -

# Run it after `make pins`. The operator's image leaves out what only the command line and the sandbox need.
image-pins: install
	printf '%s\n' aiohttp cel-expr-python click cmaes cryptography google-re2 kopf kubernetes numpy optuna orjson prometheus-client \
		pydantic pyyaml scipy threadpoolctl \
		| $(PIN_LIKE_DEV) >requirements/image.txt
	printf '%s\n' s3fs scikit-learn | $(PIN_LIKE_DEV) >requirements/examples.txt
