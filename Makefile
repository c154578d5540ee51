PYTHON ?= python3
BIN := .venv/bin
export KEDRO_DISABLE_TELEMETRY := 1

.PHONY: run viz test lint docs install

run: install
	$(BIN)/kedro run $(ARGS)

viz: install
	$(BIN)/kedro viz run

test: install
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/_build
	@echo "Open docs/_build/index.html"

install: .venv/installed

.venv/installed: requirements.txt constraints-cuda.txt pyproject.toml
	$(PYTHON) -m venv .venv
ifdef TORCH_INDEX
	$(BIN)/pip install --quiet --no-deps --index-url $(TORCH_INDEX) -c requirements.txt torch
else ifeq ($(shell uname -s),Linux)
	@echo "On Linux, pip may take the CUDA build of torch: a download of about 3 GB."
	@echo "Without a GPU, stop now and add TORCH_INDEX=URL, PyTorch's index of CPU builds."
endif
	$(BIN)/pip install --quiet -r requirements.txt -c constraints-cuda.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
