PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Many tests start the command, and each would compile SciPy's modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint docs bench

demo: $(VENV)/.extra-plot
	mkdir -p build
	$(BIN)/python examples/write_digits.py build/digits.csv
	$(BIN)/maxmargin cluster build/digits.csv -k 10 --ignore digit -o build/digits-clustered.csv --report build/digits.html
	@echo 'Open build/digits.html in a browser.'

test: $(VENV)/.extra-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m 'not slow'

test-slow: $(VENV)/.extra-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow --dist loadgroup

lint: $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.extra-docs
	$(BIN)/mkdocs build --strict

# The first table of the benchmarks page. MAXMARGIN_DATA must name the data: see docs/benchmarks.md.
bench: $(VENV)/.extra-bench
	$(BIN)/python -m pip install -q --no-deps silero-vad  # Its ONNX model needs no PyTorch.
	$(BIN)/python benchmarks/cluster_speed.py
	$(BIN)/python benchmarks/command.py
	$(BIN)/python benchmarks/first_fit.py
	$(BIN)/python benchmarks/cluster_limits.py equal
	$(BIN)/python benchmarks/territories.py
	$(BIN)/python benchmarks/minimax.py
	$(BIN)/python benchmarks/m4_speed.py
	$(BIN)/python benchmarks/speech.py accuracy cost
	$(BIN)/python benchmarks/large.py
	$(BIN)/python benchmarks/intervals.py
	$(BIN)/python benchmarks/forecasts.py
	$(BIN)/python benchmarks/cluster_quality.py
	$(BIN)/python benchmarks/cluster_unknown.py
	$(BIN)/python benchmarks/cluster_update.py
	$(BIN)/python benchmarks/raw_tables.py
	$(BIN)/python benchmarks/embedding.py
	$(BIN)/python benchmarks/m4_accuracy.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.extra-%: $(VENV)/.base
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
