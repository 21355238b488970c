PROXIED := build/proxied
NODE_STACKS := examples/stacks/node
PROXIED_PROGRAMS := $(PROXIED)/.ready $(PROXIED)/loopback.pem $(PROXIED)/with_openai_go $(NODE_STACKS)/node_modules/.ready

.PHONY: bench-proxy lint-proxied

$(PROXIED)/.ready: examples/stacks/requirements.txt | .venv/.ready
	UV_NATIVE_TLS=1 .venv/bin/uv --quiet venv --clear --python .venv/bin/python $(@D)
	UV_NATIVE_TLS=1 .venv/bin/uv --quiet pip install --python $(@D) -r $<
	touch $@

$(PROXIED)/loopback.pem: $(PROXIED)/.ready
	openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1 -keyout $@ -out $@ 2>/dev/null

$(PROXIED)/with_openai_go: $(wildcard examples/stacks/with_openai_go/*) $(PROXIED)/.ready
	go build -C examples/stacks/with_openai_go -o $(CURDIR)/$@ .

$(NODE_STACKS)/node_modules/.ready: $(NODE_STACKS)/package.json
	cd $(NODE_STACKS) && npm install --no-audit --no-fund --no-package-lock --ignore-scripts
	touch $@

# These rows take minutes to build and run. PROXY_ROWS=0 leaves them out.
export PROXY_ROWS ?= 1
ifeq ($(PROXY_ROWS),1)
demo-stacks: $(PROXIED_PROGRAMS)
endif

lint-proxied: $(PROXIED)/.ready $(GOLANGCI_LINT) typescript ## Lint the programs of demo-stacks that go through the proxy
	.venv/bin/mypy --strict --python-executable $(PROXIED)/bin/python --follow-untyped-imports --untyped-calls-exclude boto3 \
		examples/stacks/with_boto3.py examples/stacks/with_google_genai.py
	cd examples/stacks/with_openai_go && $(CURDIR)/$(GOLANGCI_LINT) run ./...
	clients/typescript/node_modules/.bin/biome ci --error-on-warnings --indent-style=space --line-width=120 $(NODE_STACKS)/with_openai.js

bench-proxy: collector build/recorder/guarded/.ready ## Time a call directly and through nginx, LiteLLM and the proxy, in each format and at ten times the size, and hold 2,000 streams (Linux)
	go test ./test/proxy -run '^$$' -bench . -benchtime 1x -timeout 30m
