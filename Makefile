# `make help` lists the targets. Each works alone on a fresh checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= ../shared/data
INSTALLED := $(VENV)/.installed
# The checkout's own runs use the test copies of the models, so that they need only a package index.
WITH_MODELS := WEBUI_ANON_MODELS="$(CURDIR)/.cache/models"

.PHONY: help install assets demo test test-live lint check lock fit paper-tables
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -r requirements.lock
	$(BIN)/python -m pip install -q --no-deps -e .
	@touch $@

install: $(INSTALLED) ## Install the locked versions into .venv

assets: $(INSTALLED)
	@$(BIN)/python -m tests.assets

demo: assets ## Anonymize public-domain samples and write demo/before-after.png
	$(WITH_MODELS) $(BIN)/python -m tests.demo demo

test: assets ## Run the tests; they need no GPU, WebUI or data
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

test-live: assets ## Run the client tests against the real server at WEBUI_URL
	@test -n "$$WEBUI_URL" || { echo "Set WEBUI_URL, and WEBUI_AUTH if the server needs it."; exit 2; }
	$(BIN)/python -m pytest -q -m live

lint: $(INSTALLED) ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test ## All that CI runs

lock: ## Resolve requirements.lock again; needs uv
	uv pip compile -q --universal --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml -o requirements.lock

fit: assets ## Fit webui_anon/data again from DATA/fairface_fit
	$(WITH_MODELS) $(BIN)/python -m webui_anon.fitting "$(DATA)/fairface_fit"

paper-tables: $(INSTALLED) ## Measure the SVD paper's tables again on DATA/yaleb and DATA/orl
	@$(BIN)/webui-anon paper-tables "$(DATA)"

measure-%: assets
	$(BIN)/python -m tests.benchmarks.$(subst -,_,$*) "$(DATA)"
