.PHONY: test-upgrade test-cluster bench-cluster bench-state fuzz-state update-golden-state

fuzz-state: ## Fuzz the decoding of saved and shared state for a minute
	go test ./internal/store -run '^$$' -fuzz FuzzRecord -fuzztime 1m -fuzzminimizetime 10x

update-golden-state: ## Write the current format's golden file anew, after adding a stored field
	go test ./internal/store -run Golden -update

bench-state: ## Measure saving and loading with file_storage
	go test ./internal/store -run '^$$' -bench FileStorage -benchtime 1x

test-integration: $(VENV)/.ready

test-cluster: collector $(VENV)/.ready ## Test several collectors with real Valkey servers
	go test -tags integration -count=1 -run '^TestCluster' ./test/integration/

bench-cluster: collector ## Measure what sessions cost a Valkey server
	go test -tags integration -run '^$$' -bench ClusterSizing -benchtime 1x ./test/integration/

RELEASES := 95386a7 a444a37
RELEASE_BINARIES := $(addprefix bin/otelcol-runguard-,$(RELEASES))

$(RELEASE_BINARIES): bin/otelcol-runguard-%:
	rm -rf build/$* && mkdir -p bin build/$*
	git archive $* | tar -x -C build/$*
	$(MAKE) -C build/$* collector
	mv build/$*/bin/otelcol-runguard $@
	rm -rf build/$*

test-upgrade: collector $(RELEASE_BINARIES) ## Open what the earlier releases stored in file_storage and Valkey
	go test -tags integration -count=1 -run '^TestUpgrade' ./test/integration/
