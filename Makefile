PYTHON ?= python3
BIN := .venv/bin
export KEDRO_DISABLE_TELEMETRY := 1

.PHONY: run viz test lint install

run: install
	$(BIN)/kedro run $(ARGS)

viz: install
	$(BIN)/kedro viz run

test: install
	$(BIN)/pytest -n 2 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
