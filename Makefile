PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet
CXX_SOURCES := $(wildcard csrc/*.h csrc/*/*.h csrc/*/*.cpp)
BENCHMARKS ?= gradients sweeps derivatives equations ansatzes angles interfaces training spsa regression classification fourier measures states qsim hardware adapters pennylane_device files importing limits

.PHONY: demo test lint docs bench frameworks gpu

demo: .venv/.cqnn
	$(BIN)/cqnn demo

test: .venv/.test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/docs

bench: .venv/.bench frameworks
	-$(INSTALL) --group optional-peers
	-$(MAKE) build/jaqsi/.installed
	mkdir -p build/benchmarks
	for name in $(BENCHMARKS); do \
		$(BIN)/python -m benchmarks.$$name > build/benchmarks/$$name.md && cat build/benchmarks/$$name.md || exit; \
	done

# The checks and the benchmark that need a GPU. compute-sanitizer comes with the CUDA toolkit.
gpu: .venv/.test frameworks
	$(INSTALL) --editable ".[cuda]" "jax[cuda13]"
	$(BIN)/python -c "import cqnn; cqnn.CudaEngine()"
	$(BIN)/pytest tests/engines/cuda -k gpu
	for tool in memcheck racecheck synccheck initcheck; do \
		compute-sanitizer --tool $$tool --error-exitcode 1 $(BIN)/pytest tests/engines/cuda -k "gpu and each_way" || exit; \
	done
	mkdir -p build/benchmarks
	$(BIN)/python -m benchmarks.cuda > build/benchmarks/cuda.md && cat build/benchmarks/cuda.md

# With these installed, `make test` also tests the adapters and the PennyLane device, and compiles the CUDA source.
frameworks: .venv/.frameworks

# The peer jaqsi needs Python 3.12 to 3.14, so it has an environment of its own. Without one, micromamba fetches it.
JAQSI_PYTHON ?= $(shell for name in python3.12 python3.13 python3.14; do $$name -c '' 2>/dev/null && echo $$name && break; done)
build/jaqsi/.installed:
	$(if $(JAQSI_PYTHON),$(JAQSI_PYTHON) -m venv $(@D),micromamba create -qy -p ./$(@D) -c conda-forge python=3.12 pip)
	$(@D)/bin/python -m pip install --quiet jaqsi==0.1.1
	touch $@

.venv/.cqnn: pyproject.toml setup.py $(CXX_SOURCES)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --upgrade "pip>=25.1"
	$(INSTALL) --editable ".[ibm,cluster]"
	touch $@

.venv/.test .venv/.lint .venv/.docs .venv/.bench .venv/.frameworks: .venv/.%: .venv/.cqnn
	$(INSTALL) --group $*
	touch $@
