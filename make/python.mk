# Pydantic AI needs Python 3.11 or later.
PYTHON ?= python3
VENV := .venv

$(VENV)/.ready: requirements-dev.txt clients/python/pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=python3.x")'
	@echo "Installing the Python packages into $(VENV)"
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

.PHONY: demo demo-stop test-python test-wheel lint-python bench-client

demo: collector ## Send recorded traces through the collector and print its trips
	@$(PYTHON) -m examples.demo

demo-stop: collector $(VENV)/.ready ## Run live runaway agents without the guard and with it
	@$(VENV)/bin/python -m examples.demo_stop

test-python: collector $(VENV)/.ready ## Test the examples and the Python client against the built collector
	$(VENV)/bin/pytest -q

test-wheel: collector $(VENV)/.ready ## Build the Python client's wheel and test it in a clean environment
	$(VENV)/bin/pytest -q -m wheel

lint-python: $(VENV)/.ready ## Run ruff on all Python code, and mypy --strict on the client and the examples
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict --exclude '/tests/|with_(langgraph|openai_agents|smolagents|crewai|boto3|google_genai)' \
		clients/python/src clients/python/benchmarks examples

bench-client: collector $(VENV)/.ready ## Measure the time that the Python client adds to a model call
	@PYTHONPATH=. $(VENV)/bin/python clients/python/benchmarks/latency.py
