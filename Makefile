PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: train test test-slow test-gpu test-slurm lint format bench reproduce

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

train: $(READY) # make train ARGS='optimizer=cocob'
	$(BIN)/python train.py $(ARGS)

test: $(READY)
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal $(ARGS)

test-slow: $(READY)
	$(BIN)/python -m pytest -m slow --numprocesses=auto --maxprocesses=8 $(ARGS)

test-gpu: $(READY)
	$(BIN)/python -m pytest -m gpu $(ARGS)

test-slurm: $(READY)
	$(BIN)/python -m pytest -m slurm tests/runs/test_slurm.py $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

reproduce: $(READY) # make reproduce ARGS=--help
	$(BIN)/python scripts/reproduce.py $(ARGS)

bench: $(READY)
	$(BIN)/python scripts/bench_optimizers.py
	$(BIN)/python scripts/bench_online.py
	$(BIN)/python scripts/bench_training.py $(ARGS)
