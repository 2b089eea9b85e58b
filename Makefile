PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Each worker has a control plane of its own, and the tests mostly wait on it.
TEST_WORKERS ?= 4
# Recorded learning curves, for the replay test and the benchmarks, which are skipped without them.
export TRIALYARD_NMTLC_DIR ?= $(realpath ../shared/data/nmtlc)
export TRIALYARD_CURVES_DIR ?= $(realpath ../shared/data/curves)

.PHONY: install demo lint test faults agreement fuzz generate pins

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --requirement requirements/dev.txt --editable .
	touch $@

demo: install
	$(BIN)/trialyard run examples/digits/auto.yaml --sandbox
	$(BIN)/trialyard run examples/digits/pbt.yaml --sandbox

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist worksteal --durations 10 $(TEST_ARGS)

SEEDS ?= 1-50
# A seed keeps about half a core busy.
FAULT_WORKERS ?= $(shell expr 2 \* $$(nproc))
faults: install
	TRIALYARD_FAULT_SEEDS=$(SEEDS) $(BIN)/pytest --numprocesses $(FAULT_WORKERS) --dist worksteal \
		tests/faults/test_faults.py $(TEST_ARGS)

agreement: install
	TRIALYARD_AGREEMENT_SEEDS=$(SEEDS) $(BIN)/pytest --capture no tests/placement/agreement $(TEST_ARGS)

# For each target. What was learned, and any input that fails, is kept in .cache/fuzz.
FUZZ_SECONDS ?= 5
fuzz: install
	$(BIN)/uv pip install --quiet --python $(VENV) --requirement requirements/fuzz.txt
	set -e; for target in tests/fuzz/fuzz_*.py; do \
		corpus=.cache/fuzz/$$(basename $$target .py); mkdir -p $$corpus; \
		$(BIN)/python $$target -max_total_time=$(FUZZ_SECONDS) -timeout=5 -verbosity=0 -print_final_stats=1 \
			-artifact_prefix=$$corpus- $$corpus; \
	done

# The CRDs, the JSON Schema and the reference; then the chart, deploy/ and the dashboards.
generate: install
	$(BIN)/python -m trialyard.generate
	$(MAKE) generate-deploy

pins: install
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --universal --python-version 3.11 --extra dev \
		pyproject.toml --output-file requirements/dev.txt

include make/*.mk
