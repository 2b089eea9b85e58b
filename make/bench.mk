# Ray, Optuna and py-spy have an environment of their own, which only the benchmarks use.
BENCH_VENV := .venv-bench

.PHONY: install-bench bench

install-bench: $(BENCH_VENV)/.installed

$(BENCH_VENV)/.installed: requirements/bench.txt | install
	$(BIN)/python -m venv $(BENCH_VENV)
	$(BIN)/uv pip install --quiet --python $(BENCH_VENV) --compile-bytecode --requirement requirements/bench.txt
	touch $@

# make bench BENCH_ARGS="gap pbt --quick". benchmarks/README.md has the details.
bench: install install-bench
	@$(BIN)/python -m benchmarks $(BENCH_ARGS)
