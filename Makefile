# ocb compiles with -trimpath. Using it everywhere compiles each package once.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

TOOL := go tool -modfile=$(CURDIR)/internal/tools/go.mod
GO_SOURCES := go.mod go.sum $(shell find $(wildcard internal processor receiver extension) -type f \
	-not -name '*_test.go' -not -name '*.md' -not -path '*/testdata/*')
GOLANGCI_LINT := build/tools/golangci-lint-v2.15.0

.DEFAULT_GOAL := help
.PHONY: help collector run test test-go test-race lint lint-go generate check-generated check-versions clean

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 20

collector: bin/otelcol-runguard ## Build bin/otelcol-runguard with ocb

bin/otelcol-runguard: builder-config.yaml $(GO_SOURCES)
	@echo "Building the collector with ocb. The first build downloads and compiles it, which takes 5 to 12 minutes."
	@mkdir -p bin build
	$(TOOL) builder --config builder-config.yaml
	mv build/collector/otelcol-runguard $@

run: collector ## Run the collector on localhost with collector-config.yaml: OTLP, the gate, the pages and the proxy
	bin/otelcol-runguard --config collector-config.yaml

test: test-go test-python ## Run the tests that need only Go and Python

test-go: collector ## Run the Go tests
	go test ./...

test-race: collector ## Run the Go tests under the race detector
	go test -race -short -timeout 20m ./...

lint: lint-go lint-python typecheck-prices typecheck-recorder ## Run the linters and the type checker

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run --build-tags integration,soak ./...
	cd bench && ../$(GOLANGCI_LINT) run ./...

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(@D)/golangci-lint $@

generate: ## Regenerate code and docs from the metadata.yaml files
	go generate ./...

check-generated: generate ## Fail if generated files or go.mod are out of date
	go mod tidy -diff
	go mod tidy -C bench -diff
	@git diff --exit-code -- '*generated_*' '*/documentation.md' '*/README.md'
	@test -z "$$(git ls-files --others --exclude-standard -- '*generated_*')"

check-versions: ## Fail if a Collector module has drifted from the one release that all must share
	@! git grep -nE '(go.opentelemetry.io/collector|opentelemetry-collector-contrib)[^ ]* v[0-9]' -- '*go.mod' '*.yaml' '*.md' \
		| grep -vE ' v(0\.165\.0|1\.71\.0)\b|contrib/[^ ]* v1\.'

clean: ## Remove everything that was built
	rm -rf bin build .venv

include $(wildcard make/*.mk)
