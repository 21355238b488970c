# genai-prices needs Python 3.11 or later.
PYTHON ?= python3
PRICES_VENV := build/prices-venv
PRICES_GENERATE := $(PRICES_VENV)/bin/python tools/prices/generate.py

.PHONY: prices check-prices typecheck-prices

prices: $(PRICES_VENV)/.installed ## Regenerate the built-in price table from the pinned genai-prices
	$(PRICES_GENERATE) internal/pricing

check-prices: $(PRICES_VENV)/.installed ## Fail if the price table or its golden file differs from the pinned genai-prices
	$(PRICES_GENERATE) build/prices
	@for file in table.json testdata/golden.json; do \
		cmp build/prices/$$file internal/pricing/$$file || { echo "internal/pricing/$$file is stale: run make prices" >&2; exit 1; }; \
	done

typecheck-prices: $(PRICES_VENV)/.installed .venv/.ready ## Run mypy --strict on the price table's generator
	.venv/bin/mypy --strict --python-executable $(PRICES_VENV)/bin/python tools/prices

$(PRICES_VENV)/.installed: tools/prices/requirements.txt
	$(PYTHON) -m venv $(PRICES_VENV)
	$(PRICES_VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
