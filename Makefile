PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Each worker has a control plane of its own, and the tests mostly wait on it.
TEST_WORKERS ?= 2

.PHONY: install demo lint test faults generate pins

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --requirement requirements/dev.txt --editable .
	touch $@

demo: install
	$(BIN)/trialyard run examples/digits/asha.yaml --sandbox
	$(BIN)/trialyard run examples/digits/pbt.yaml --sandbox

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist worksteal --durations 10 $(TEST_ARGS)

SEEDS ?= 1-50
faults: install
	TRIALYARD_FAULT_SEEDS=$(SEEDS) $(BIN)/pytest --numprocesses $(TEST_WORKERS) tests/faults

# The CRDs, the JSON Schema and the reference; then the chart, deploy/ and the dashboards.
generate: install
	$(BIN)/python -m trialyard.generate
	$(MAKE) generate-deploy

pins: install
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --universal --python-version 3.11 --extra dev \
		pyproject.toml --output-file requirements/dev.txt

include make/*.mk
