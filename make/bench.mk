.PHONY: bench

bench: collector ## Measure RunGuard beside transform, tail_sampling and others (OUT=FILE also writes JSON)
	go build -C bench -o ../build/bench .
	build/bench $(if $(OUT),-out "$(OUT)") $(ARGS)
