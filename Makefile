PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
# pip compiles nothing here, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test docs

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile "$(TORCH)"
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/payoff demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

docs: install
	PYTHONUTF8=1 $(BIN)/python tools/config_reference.py > docs/configuration.md
