PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PACKAGES := ingest models sample_traces viewer

.PHONY: run test lint format bench samples schema

run: $(VENV)/.product
	$(BIN)/inview view --demo $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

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
	$(BIN)/python tests/benchmarks/analyze.py $(ARGS)

samples: $(VENV)/.product
	$(BIN)/python -m inview.sample_traces.make

schema: $(VENV)/.product
	$(BIN)/python -m inview.ingest.native.records > docs/native.schema.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "inview needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/.product
