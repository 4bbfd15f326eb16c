PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmark docs setup

demo: .venv/base.stamp
	$(BIN)/fusion demo --out demo-run --force

test: setup
	$(BIN)/pytest --numprocesses auto

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python docs/generate.py

benchmark: setup
	$(BIN)/python -m benchmarks $(ONLY)

setup: .venv/dev.stamp

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# The official PyRadiomics builds on Python 3.11 only, and needs NumPy at build time.
# Later Pythons get the fork that provides the same module.
.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[deep,dev]'
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; \
	then $(INSTALL) --no-build-isolation pyradiomics==3.0.1; \
	else $(INSTALL) pyradiomics-cuda; fi
	touch $@ .venv/base.stamp
