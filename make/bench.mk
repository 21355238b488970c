.PHONY: bench

bench: collector ## Measure RunGuard beside tail_sampling and span_metrics (OUT=FILE also writes JSON)
	go build -C bench -o ../build/bench .
	build/bench $(if $(OUT),-out "$(OUT)") $(ARGS)
