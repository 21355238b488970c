.PHONY: cli

cli: bin/runguard ## Build bin/runguard, which replays recorded traces

bin/runguard: $(GO_SOURCES) $(filter-out %_test.go,$(wildcard cmd/runguard/*.go))
	go build -trimpath -o $@ ./cmd/runguard
