PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check benchmark

demo: .venv/ready
	$(BIN)/python examples/demo.py figures

test: .venv/ready
	$(BIN)/python -m pytest

check: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/ready .peers/elicito/ready
	$(BIN)/python benchmarks/elicitation.py .peers/elicito/bin/python
	$(BIN)/python benchmarks/recovery.py

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null || { \
	  echo "Credo needs Python 3.12 or later, and '$(PYTHON)' is older or missing."; \
	  echo "With pyenv, run: pyenv install 3.12"; \
	  echo "Otherwise install Python 3.12 and name it: make $(MAKECMDGOALS) PYTHON=python3.12"; \
	  exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@

.peers/elicito/ready: benchmarks/elicito-requirements.txt | .venv/ready
	$(BIN)/python -m venv .peers/elicito
	.peers/elicito/bin/python -m pip install --quiet --requirement $<
	@touch $@
