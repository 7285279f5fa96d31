# `make help` lists the targets. Each works alone on a fresh checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BACKENDS ?= .venv-backends
FLOORS ?= .venv-floors
DEFACE ?= .venv-deface/bin/deface
ROUNDS ?= 1
DATA ?= ../shared/data
INSTALLED := $(VENV)/.installed
# The checkout's own runs use the test copies of the models, so that they need only a package index.
WITH_MODELS := WEBUI_ANON_MODELS="$(CURDIR)/.cache/models"

.PHONY: help install assets demo test test-live test-floors lint check lock fit paper-tables test-backends benchmark
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / {printf "%-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q --no-compile -r requirements.lock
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

test-floors: assets ## Run the tests at the lowest versions that pyproject.toml allows, in .venv-floors
	$(PYTHON) -m venv $(FLOORS)
	$(BIN)/python -m tests.floors > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install -q -c $(FLOORS)/floors.txt -e ".[dev]"
	@# Old libraries call what newer ones have deprecated.
	$(FLOORS)/bin/python -m pytest -q -n auto --maxprocesses 4 -W ignore::DeprecationWarning

test-backends: assets ## Install the extras (several GB) into .venv-backends, and test every adapter
	$(PYTHON) -m venv $(BACKENDS)
	$(BACKENDS)/bin/python -m pip install -q -e ".[thesis]" dlib-bin hypothesis pytest
	$(BACKENDS)/bin/python -m pytest -q -m "backends or not backends" tests/backends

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

$(DEFACE):
	$(PYTHON) -m venv .venv-deface
	.venv-deface/bin/python -m pip install -q deface==1.5.0 onnx onnxruntime

benchmark: assets $(DEFACE) ## Time whole runs on DATA beside deface (installed into .venv-deface); takes ROUNDS and PARTS
	$(BIN)/python -m tests.benchmarks.speed "$(DATA)" "$(DEFACE)" $(ROUNDS) $(PARTS)

measure-deface: assets $(DEFACE) ## Measure deface's recall on DATA/wider
	$(BIN)/python -m tests.benchmarks.deface "$(DATA)" "$(DEFACE)"

measure-%: assets ## Run tests/benchmarks/NAME.py on DATA, as measure-NAME
	$(BIN)/python -m tests.benchmarks.$(subst -,_,$*) "$(DATA)"

# Sweeps: make sweep-denoise INPUT=photos [PAYLOAD=base.json] [PROFILE=thesis] [WEBUI_URL=...] [FLAGS="..."]
INPUT ?= input
SWEEPS ?= sweeps
ANON ?= $(BIN)/webui-anon
export WEBUI_URL
# The test copies of the models are used if they are there and no other folder is named.
MODELS_IF_ANY = $(if $(WEBUI_ANON_MODELS),,$(if $(wildcard .cache/models),$(WITH_MODELS)))
SWEEP = $(MODELS_IF_ANY) $(ANON) sweep "$(INPUT)" -o "$(SWEEPS)/$(@:sweep-%=%)" $(if $(PROFILE),--profile $(PROFILE)) $(FLAGS)
# Sweeps of the thesis's names and refiner start from its payload; the others from base.json.
on = $(SWEEP) --payload "$(or $(PAYLOAD),$(if $(PROFILE),thesis.json,$(1)))"
NO_NAMES := (photo of a little baby face: 1.2)
WEBUI_SWEEPS := $(addprefix sweep-,prompts denoise padding cfg controlnet refiner restore-faces resolution mask-blur)
.PHONY: $(WEBUI_SWEEPS) sweep-video sweep-methods sweep-all
$(WEBUI_SWEEPS) sweep-video sweep-methods: $(if $(filter $(BIN)/webui-anon,$(ANON)),$(INSTALLED))

sweep-prompts: ## Full prompt, no names, no prompt, no negative prompt
	$(call on,thesis.json) --base --vary 'prompt="$(NO_NAMES)",""' --vary 'negative_prompt=""'
sweep-denoise: ## Denoising strength from 0.4 to 0.9
	$(call on,base.json) --vary denoise=0.4,0.5,0.6,0.7,0.8,0.9
sweep-padding: ## Padding of 48, 96 and 144 px, and coefficients 0.5, 0.75 and 1
	$(call on,base.json) --vary padding=48,96,144 --vary padding_coefficient=0.5,0.75,1
sweep-cfg: ## CFG scale 2, 4, 8 and 12
	$(call on,base.json) --vary cfg=2,4,8,12
sweep-controlnet: ## With and without ControlNet
	$(call on,base.json) --vary controlnet=true,false
sweep-refiner: ## Where the refiner takes over
	$(call on,thesis.json) --vary refiner_switch_at=0.2,0.4,0.6,0.8
sweep-restore-faces: ## With and without face restoration
	$(call on,base.json) --vary restore_faces=false,true
sweep-resolution: ## Painting at 512, 768, 896 and 1024 px
	$(call on,base.json) --vary size=512,768,896,1024
sweep-mask-blur: ## Mask blur of 0, 4, 8 and 16 px
	$(call on,base.json) --vary mask_blur=0,4,8,16
sweep-video: ## Frame by frame: the base, no ControlNet, no names
	$(call on,thesis.json) --video-mode every-frame --base --vary controlnet=false --vary 'prompt="$(NO_NAMES)"'
sweep-methods: ## Every CPU method; needs no server
	$(SWEEP) --vary method=surrogate,cover,blur,pixelate,svd-did,svd-sdid,pdid-o,pdid-m
sweep-all: $(WEBUI_SWEEPS) sweep-video sweep-methods ## All of the above
