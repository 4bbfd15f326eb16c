PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests start hundreds of processes, which would each compile the package without bytecode.
pytest_in = PYTHONDONTWRITEBYTECODE= $(1)/bin/pytest --numprocesses auto --dist worksteal
SHORT_TESTS := tests/readers tests/cohort tests/stored tests/features/extraction/test_streaming.py \
	tests/cli/test_commands.py tests/report/test_page.py

# Its arguments are an environment and pip's options. The official PyRadiomics builds on Python 3.11
# only, and needs NumPy at build time. Later Pythons get the fork that provides the same module.
define install_for_tests
	$(1)/bin/python -m pip install --quiet $(2) --editable '.[deep,test]'
	if $(1)/bin/python -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; \
	then $(1)/bin/python -m pip install --quiet $(2) --no-build-isolation pyradiomics==3.0.1; \
	else $(1)/bin/python -m pip install --quiet $(2) pyradiomics-cuda; fi
endef

.PHONY: demo quick test test-newest test-newest-short test-oldest lint benchmark docs site setup

demo: .venv/base.stamp
	$(BIN)/fusion demo --out demo-run --force

test: setup
	$(call pytest_in,.venv)

# A fixed sample of the tests, picked in tests/conftest.py. The demos and the manual run whole studies.
quick: setup
	$(call pytest_in,.venv) --quick --ignore tests/demos --ignore tests/manual/test_blocks.py

# These three make their environment anew each time, because new releases appear.
test-newest:
	$(NEWEST_PYTHON) -m venv --clear .venv-newest
	$(call install_for_tests,.venv-newest,)
	$(call pytest_in,.venv-newest)

# What a plain `pip install .` gives, on the tests that lean most on other libraries.
test-newest-short:
	$(NEWEST_PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet --no-compile --editable . hypothesis pytest-xdist
	$(call pytest_in,.venv-newest) $(SHORT_TESTS)

test-oldest:
	$(OLDEST_PYTHON) -m venv --clear .venv-oldest
	sed -n 's/^    "\([[:alnum:]_-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > .venv-oldest/minimums.txt
	$(call install_for_tests,.venv-oldest,--constraint .venv-oldest/minimums.txt)
	$(call pytest_in,.venv-oldest)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python docs/generate.py

site: setup
	$(BIN)/mkdocs build

benchmark: setup
	$(BIN)/python -m benchmarks $(ONLY)

setup: .venv/dev.stamp

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(call install_for_tests,.venv,--constraint constraints.txt)
	$(INSTALL) --editable '.[lint,site,survival-peers]'
	touch $@ .venv/base.stamp
