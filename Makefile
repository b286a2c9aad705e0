PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: demo test lint benchmark

demo: .venv/.has-product
	$(BIN)/assayd demo

test: .venv/.has-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.has-test
	$(BIN)/python -m benchmarks.doors

$(BIN)/python:
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'assayd needs Python 3.11 or newer')"
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.has-test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test]"
	touch $@ .venv/.has-product

.venv/.has-lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[test,lint]"
	touch $@ .venv/.has-test .venv/.has-product
