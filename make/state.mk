.PHONY: bench-state fuzz-state update-golden-state

fuzz-state: ## Fuzz the decoding of saved and shared state for a minute
	go test ./internal/store -run '^$$' -fuzz FuzzRecord -fuzztime 1m -fuzzminimizetime 10x

update-golden-state: ## Write the current format's golden file anew, after adding a stored field
	go test ./internal/store -run Golden -update

bench-state: ## Measure saving and loading with file_storage
	go test ./internal/store -run '^$$' -bench FileStorage -benchtime 1x
