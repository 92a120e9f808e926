# Each target first installs what it lacks: Debian packages, and Python packages in .venv.
#
#   make demo     time a quantized transformer block beside XLA
#   make bench    time every workload beside XLA, print tables and draw docs/performance.svg
#   make test     run the C++ tests, the Python tests and the linters
#   make test-jax test the JAX back end on newer versions of JAX, with NEW_PYTHON=python3.12
#   make lint     run the linters alone
#   make format   format the C++ and the Python
#   make build    build everything in build/$(PRESET)

PRESET ?= dev
SEED ?= 1
VENV ?= .venv
NEW_PYTHON ?= python3.12
NEW_JAX_VERSIONS ?= 0.11.2 0.12.2

BUILD := build/$(PRESET)
BIN := $(abspath $(VENV))/bin
CPP_FILES = $(shell find bench src tests examples tools -name '*.cc' -o -name '*.h')

export PYTHONPATH := $(abspath $(BUILD))/python

.PHONY: demo bench test test-cpp test-python test-jax lint format build configure setup packages
.NOTPARALLEL:

demo: configure
	cmake --build $(BUILD) --target ulpine_python
	ULPINE_CACHE_DIR= PYTHONPATH=$(PYTHONPATH):bench $(BIN)/python examples/demo.py

bench: configure
	cmake --build $(BUILD) --target ulpine_python ceilings
	ULPINE_CACHE_DIR= $(BIN)/python bench/compare.py --seed $(SEED) \
	  --ceilings $(BUILD)/bench/ceilings --json $(BUILD)/figures.json
	$(BIN)/python bench/report.py $(BUILD)/figures.json --chart docs/performance.svg

test: test-cpp test-python lint

test-cpp: build
	ctest --test-dir $(BUILD) --parallel $(shell nproc) --output-on-failure --no-tests=error

test-python: build
	$(BIN)/python -m pytest --quiet --numprocesses=auto --maxprocesses=4

# These versions need a newer Python, and so their own environment and build.
test-jax: NEW := $(abspath build/new-jax)
test-jax: packages
	$(NEW_PYTHON) -m venv $(NEW)/venv
	$(NEW)/venv/bin/pip install --quiet flax nanobind optax pytest scipy
	cmake --preset $(PRESET) -B $(NEW) -DPython_EXECUTABLE=$(NEW)/venv/bin/python --log-level=WARNING
	cmake --build $(NEW) --target ulpine_python
	set -e; for version in $(NEW_JAX_VERSIONS); do \
	  $(NEW)/venv/bin/pip install --quiet jax==$$version; \
	  PYTHONPATH=$(NEW)/python $(NEW)/venv/bin/python -m pytest --quiet tests/python/test_jax_*.py; \
	done

lint: configure
	clang-format-19 --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	cmake --build $(BUILD) --target tidy -- -k 0

format: setup
	clang-format-19 -i $(CPP_FILES)
	$(BIN)/ruff check --select=I --fix
	$(BIN)/ruff format

build: configure
	cmake --build $(BUILD)

configure: setup
	cmake --preset $(PRESET) -DPython_EXECUTABLE=$(BIN)/python --log-level=WARNING

setup: packages $(VENV)/requirements-dev.txt

packages:
	@tools/install-packages.sh apt-packages.txt

# The copy records what is installed.
$(VENV)/requirements-dev.txt: requirements-dev.txt
	python3 -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --requirement $<
	cp $< $@
