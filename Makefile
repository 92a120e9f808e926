# Each target first installs what it lacks: Debian packages, and Python packages in .venv.
#
#   make demo        time a quantized transformer block beside XLA
#   make test        run the linters, the C++ tests and the Python tests
#   make bench       time every workload beside XLA, print tables and draw docs/performance.svg
#   make fuzz        run random programs and fuzz each file reader, for about 80 minutes
#   make lint        run the linters alone
#   make format      format the C++ and the Python
#   make build       build everything in build/$(PRESET)
#   make wheel       build a wheel in dist/ that carries its libraries
#   make test-wheel  install that wheel in a new environment, and use it there
#   make test-jax    test the JAX back end on newer versions of JAX, with NEW_PYTHON=python3.12

PRESET ?= dev
# ON makes a clean build several times quicker. OFF rebuilds less after an edit.
UNITY ?= ON
VENV ?= .venv
TORCH_VENV ?= .venv-torch
SEED ?= 1
FUZZ_PROGRAMS ?= 100000
FUZZ_SECONDS ?= 900
NEW_PYTHON ?= python3.12
NEW_JAX_VERSIONS ?= 0.11.2 0.12.2

BUILD := build/$(PRESET)
BIN := $(abspath $(VENV))/bin
CPP_FILES = $(shell find bench src tests examples tools -name '*.cc' -o -name '*.h')
TORCH_TESTS := tests/python/test_dlpack_torch.py tests/python/test_import_order.py

export PYTHONPATH := $(abspath $(BUILD))/python
# Tests and timings compile afresh, and leave your kernel cache alone.
export ULPINE_CACHE_DIR :=

.PHONY: demo bench test test-cpp test-python test-torch test-wheel test-jax lint format wheel
.PHONY: fuzz build configure setup packages test-packages
.NOTPARALLEL:

demo: configure
	cmake --build $(BUILD) --target ulpine_python
	PYTHONPATH=$(PYTHONPATH):bench $(BIN)/python examples/demo.py

bench: configure
	cmake --build $(BUILD) --target ulpine_python ceilings
	$(BIN)/python bench/compare.py --seed $(SEED) \
	  --ceilings $(BUILD)/bench/ceilings --json $(BUILD)/figures.json
	$(BIN)/python bench/report.py $(BUILD)/figures.json --chart docs/performance.svg

test: lint test-cpp test-python

test-cpp: test-packages build
	ctest --test-dir $(BUILD) --parallel $(shell nproc) --output-on-failure --no-tests=error

test-python: test-packages build
	$(BIN)/python -m pytest --quiet --numprocesses=auto --maxprocesses=4 $(TESTED_APART)

# PyPI's PyTorch brings gigabytes of CUDA libraries, so these tests use conda-forge's. Without
# micromamba they run with the others, and skip unless you have installed PyTorch or numba in .venv.
ifneq ($(shell command -v micromamba),)
TESTED_APART := $(addprefix --ignore=,$(TORCH_TESTS))
test-python: test-torch
endif

test-torch: build $(TORCH_VENV)/ready
	$(TORCH_VENV)/bin/python -m pytest --quiet $(TORCH_TESTS)

# It has the same Python as .venv, and finds the other packages there.
$(TORCH_VENV)/ready: $(VENV)/requirements-dev.txt
	version=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())') && \
	micromamba create --quiet --yes --prefix $(abspath $(TORCH_VENV)) --channel conda-forge \
	  python=$$version pytorch-cpu nomkl numba && \
	echo $(abspath $(VENV))/lib/python$$version/site-packages \
	  > $(TORCH_VENV)/lib/python$$version/site-packages/venv.pth
	$(TORCH_VENV)/bin/python -c 'import numba, torch'
	touch $@

# These versions need a newer Python, and so their own environment and build.
test-jax: NEW := $(abspath build/new-jax)
test-jax: test-packages
	$(NEW_PYTHON) -m venv $(NEW)/venv
	$(NEW)/venv/bin/pip install --quiet flax gfloat gmpy2 nanobind optax pytest safetensors scipy
	cmake --preset $(PRESET) -B $(NEW) -DPython_EXECUTABLE=$(NEW)/venv/bin/python \
	  -DCMAKE_UNITY_BUILD=$(UNITY) --log-level=WARNING
	cmake --build $(NEW) --target ulpine_python
	set -e; for version in $(NEW_JAX_VERSIONS); do \
	  $(NEW)/venv/bin/pip install --quiet jax==$$version; \
	  PYTHONPATH=$(NEW)/python $(NEW)/venv/bin/python -m pytest --quiet tests/python/test_jax_*.py \
	    tests/python/test_pallas.py; \
	done

# `make test` takes the seeds below 10,000.
fuzz: test-packages configure
	cmake --build $(BUILD) --target fuzz_programs fuzz_readers ulpine_python
	ULPINE_GUARD_PAGES=1 ULPINE_VERIFY=1 \
	  $(BUILD)/tests/fuzz/fuzz_programs 10000 $(FUZZ_PROGRAMS)
	JAX_PLATFORMS=cpu $(BIN)/python tests/fuzz/seed_corpus.py $(BUILD)/corpus
	set -e; for corpus in $(BUILD)/corpus/*/; do \
	  ULPINE_READER=$$(basename $$corpus) $(BUILD)/tests/fuzz/fuzz_readers $$corpus \
	    -max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256 -artifact_prefix=$(BUILD)/; \
	done

# MPI stays outside, because the library must be the one that the system's mpirun expects.
wheel: setup
	rm -rf dist build/unbundled
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir build/unbundled .
	PATH=$(BIN):$$PATH auditwheel repair --exclude 'libmpi.so*' --wheel-dir dist \
	  build/unbundled/*.whl

test-wheel: wheel
	PYTHONPATH= $(BIN)/python -m pytest --quiet tests/wheel

lint: test-packages configure
	@clang-format-19 --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	cmake --build $(BUILD) --target tidy -- -k 0

format: test-packages setup
	@clang-format-19 -i $(CPP_FILES)
	$(BIN)/ruff check --select=I --fix
	$(BIN)/ruff format

build: configure
	cmake --build $(BUILD)

configure: setup
	cmake --preset $(PRESET) -DPython_EXECUTABLE=$(BIN)/python -DCMAKE_UNITY_BUILD=$(UNITY) \
	  --log-level=WARNING

setup: $(VENV)/requirements-dev.txt

packages:
	@tools/install-packages.sh Developing

test-packages:
	@tools/install-packages.sh Testing

# The copy records what is installed.
$(VENV)/requirements-dev.txt: requirements-dev.txt | packages
	python3 -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --requirement $<
	cp $< $@
