.PHONY: cli check-costs check-estimates bench-replay report-image

cli: bin/runguard ## Build bin/runguard, which replays recorded traces

bin/runguard: $(GO_SOURCES) $(filter-out %_test.go,$(wildcard cmd/runguard/*.go))
	go build -trimpath -o $@ ./cmd/runguard

check-costs: ## Fail if a run in RUNS=FILE is priced over 1% away from the cost that it logged in source.cost_usd
	$(if $(RUNS),,$(error Name the recorded runs: make check-costs RUNS=FILE))
	go test ./cmd/runguard -count=1 -v -run '^TestCostsFromTokens' -runs "$(abspath $(RUNS))"

check-estimates: ## Measure how far the gate's estimates are from the calls in SESSIONS=FOLDER, of *.jsonl.gz
	$(if $(SESSIONS),,$(error Name the recorded sessions: make check-estimates SESSIONS=FOLDER))
	go test ./internal/ledger -count=1 -v -run '^TestForecastsOfRecorded' -sessions "$(abspath $(SESSIONS))"

bench-replay: cli ## Measure the memory and time that a replay of 1 GB takes
	go test -tags integration ./test/integration -count=1 -v -timeout 30m -run '^TestReplayMemory' -replay-megabytes 1000

report-image: cli collector ## Redraw the pictures in docs/images
	go test -tags integration ./test/integration -count=1 -run '^(TestReplayPageShowsOne|TestGatePagesLead)' -page-images "$(CURDIR)/docs/images"
