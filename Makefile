PYTHON ?= python3
CUDA ?= cuda13
BIN := .venv/bin

.PHONY: demo test check benchmark benchmark-elicit benchmark-optimize benchmark-petab benchmark-sample benchmark-tools \
  benchmark-breadth benchmark-checks benchmark-gpu

demo: .venv/core
	$(BIN)/python examples/demo.py figures

test: .venv/ready
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

check: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: benchmark-elicit benchmark-optimize benchmark-petab benchmark-sample benchmark-tools \
  benchmark-breadth benchmark-checks

benchmark-checks: .venv/ready
	$(BIN)/python -m pytest -m long

benchmark-elicit: .venv/ready .peers/elicito/ready
	$(BIN)/python benchmarks/elicitation.py .peers/elicito/bin/python
	$(BIN)/python benchmarks/recovery.py
	$(BIN)/python benchmarks/published.py .peers/elicito/bin/python
	$(BIN)/python benchmarks/questioning.py
	$(BIN)/python benchmarks/elicitation_growth.py

benchmark-optimize: .venv/ready .peers/pypesto/ready
	$(BIN)/python benchmarks/optimization.py .peers/pypesto/bin/python

benchmark-petab: .venv/ready .peers/pypesto/ready
	$(BIN)/python benchmarks/petab_suite.py
	$(BIN)/python benchmarks/petab_problems.py .peers/pypesto/bin/python

benchmark-sample: .venv/ready .peers/nutpie/ready
	PYTHONPATH=examples $(BIN)/python benchmarks/sampling.py .peers/nutpie/bin/python
	PYTHONPATH=examples $(BIN)/python benchmarks/sampling_accuracy.py
	PYTHONPATH=examples $(BIN)/python benchmarks/sampling_growth.py

benchmark-tools: .venv/ready
	$(BIN)/python benchmarks/files.py
	PYTHONPATH=examples $(BIN)/python benchmarks/interview.py

benchmark-breadth: .venv/ready
	$(BIN)/python benchmarks/breadth.py

# JAX for the GPU is large, so it has an environment of its own.
benchmark-gpu: | .venv/core
	$(BIN)/python -m venv .peers/gpu
	.peers/gpu/bin/python -m pip install --quiet --constraint constraints.txt --editable . "jax[$(CUDA)]"
	.peers/gpu/bin/python benchmarks/gpu.py

.venv/ready: .venv/core
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[all,dev]"
	@touch $@

.venv/core: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null || { \
	  echo "Credo needs Python 3.12 or later, and '$(PYTHON)' is older or missing."; \
	  echo "With pyenv, run: pyenv install 3.12"; \
	  echo "Otherwise install Python 3.12 and name it: make $(MAKECMDGOALS) PYTHON=python3.12"; \
	  exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.peers/%/ready: benchmarks/%-requirements.txt | .venv/ready
	$(BIN)/python -m venv .peers/$*
	.peers/$*/bin/python -m pip install --quiet --requirement $<
	@touch $@
