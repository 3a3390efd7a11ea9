PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-installed test-oldest lint

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/nextpoi demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-installed:
	PYTHON=$(PYTHON) .ci/installed

test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	$(PYTHON) .ci/oldest.py >.venv-oldest/oldest.txt
	.venv-oldest/bin/pip install --constraint .venv-oldest/oldest.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
