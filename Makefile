PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# setuptools warns of a clash between folder and package names that cannot happen here.
INSTALL := PYTHONWARNINGS=ignore $(BIN)/pip install --quiet --disable-pip-version-check --editable
# Without cached bytecode, each process that a test starts would compile the package again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto
PACKAGES := ingest models sample_traces viewer

.PHONY: run test quick lint format bench docs samples schema

run: $(VENV)/.product
	$(BIN)/inview view --demo $(ARGS)

test: lint
	$(PYTEST) $(ARGS)

quick: $(VENV)/.tools
	@echo "Leaving out lint, and the browser and cluster tests: make test runs them."
	$(PYTEST) -m "not browser and not cluster" $(ARGS)

# mypy finds packages by folder, so it is given the folders under their installed names.
lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typing/inview && for name in $(PACKAGES); do ln -sfn ../../$$name .typing/inview/$$name; done
	MYPYPATH=.typing $(BIN)/mypy -p inview
	$(BIN)/lint-imports

format: $(VENV)/.tools
	$(BIN)/ruff check --fix --quiet --exit-zero .
	$(BIN)/ruff format .

bench: $(VENV)/.tools
	$(BIN)/python tests/benchmarks/run.py $(ARGS)

docs: $(VENV)/.tools
	$(BIN)/python docs/generate.py

samples: $(VENV)/.product
	$(BIN)/python -m inview.sample_traces.make

schema: $(VENV)/.product
	$(BIN)/python -c 'import json; from inview.ingest.assembly.native.records import json_schema; print(json.dumps(json_schema(), indent=2))' > docs/native.schema.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "inview needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.product
