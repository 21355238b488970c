PYTHON ?= python3
GATE_VENV := build/gate-venv

.PHONY: test-gate bench-gate

$(GATE_VENV)/.installed: test/integration/gate_requirements.txt
	$(PYTHON) -m venv $(GATE_VENV)
	$(GATE_VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

test-integration: $(GATE_VENV)/.installed

test-gate: collector $(GATE_VENV)/.installed ## Test the gate behind nginx, and the live page in Chromium
	go test -tags integration -count=1 -run '^TestGate' ./test/integration/

bench-gate: ## Measure the gate, the admin API and the pages with 10,000 and 100,000 sessions
	go test -run '^$$' -bench . -benchmem ./internal/api
