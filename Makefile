PYTHON ?= python3
# Extras to test with besides the core, such as EXTRAS=serve,sql. Tests that need a missing one skip.
EXTRAS ?=
BIN = .venv/bin
comma := ,

.PHONY: demo test lint benchmarks

demo: .venv/has-core
	$(BIN)/recproof demo

test: .venv/has-test$(if $(EXTRAS),$(comma)$(EXTRAS))
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/has-lint$(if $(EXTRAS),$(comma)$(EXTRAS))
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Name some, as in `make benchmarks ONLY="score backtest"`.
benchmarks: .venv/has-test$(if $(EXTRAS),$(comma)$(EXTRAS))
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
