.PHONY: collector-contrib test-integration

collector-contrib: bin/otelcol-runguard-contrib ## Build the collector that the configs in deploy/collector need

bin/otelcol-runguard-contrib: deploy/builder-config.yaml $(GO_SOURCES)
	@echo "Building the collector with tail sampling and connectors. The first build takes several minutes."
	@mkdir -p bin build
	$(TOOL) builder --config deploy/builder-config.yaml
	mv build/collector-contrib/otelcol-runguard-contrib $@

# Other .mk files add what their tests need with `test-integration: TARGET`.
test-integration: collector cli collector-contrib ## Run the tests that need Prometheus and other servers
	go test -tags integration -count=1 -timeout 20m ./test/integration/...
