PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.extra-plot
	mkdir -p build
	$(BIN)/python examples/write_digits.py build/digits.csv
	$(BIN)/maxmargin cluster build/digits.csv -k 10 --ignore digit -o build/digits-clustered.csv --report build/digits.html
	@echo 'Open build/digits.html in a browser.'

test: $(VENV)/.extra-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/.base: pyproject.toml
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.extra-%: $(VENV)/.base
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
