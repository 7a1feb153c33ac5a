PYTHON ?= python3
BIN := .venv/bin
VERSION := $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')
# pip compiles nothing here, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test docs

install: .venv/installed

# An environment that another version of Python made is started afresh.
.venv/python-$(VERSION):
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/installed: .venv/python-$(VERSION) pyproject.toml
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
