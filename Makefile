PYTHON ?= python3
BIN := .venv/bin
RED := $(BIN)/red-bench
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
INSTALLED := .venv/.installed

.PHONY: install install-all pysr run test test-slow lint bench reproduce clean

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	touch $@

# Every extra but PySR, which has its own target.
install-all: .venv/.installed-all

.venv/.installed-all: $(INSTALLED)
	$(PIP) --editable '.[dev,all]'
	touch $@

# PySR with Julia from conda-forge, which needs no download at import. red-bench looks in .pysr.
pysr: .pysr/bin/python

.pysr/bin/python:
	@command -v micromamba >/dev/null || { echo "make pysr needs micromamba on the PATH" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.pysr" --channel conda-forge \
		pysr=0.16.8 python=3.11 'julia=1.9' 'scikit-learn<1.6' 'pandas<3'

run: install
	$(RED) run configs/feynman.yaml --systems gplearn
	$(RED) report results/feynman

test: install
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

test-slow: install
	$(BIN)/pytest --quiet -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python scripts/bench_gplearn.py
	$(BIN)/python scripts/bench_residual.py
	$(BIN)/python scripts/bench_harness.py

reproduce: install-all
	-$(MAKE) pysr
	$(BIN)/python scripts/reproduce.py $(if $(QUICK),--quick)

clean:
	rm -rf .venv dist .*_cache
