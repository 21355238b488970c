.PHONY: soak

soak: collector ## Flood the built collector at full size under a memory cap, then run ten minutes of mixed load (Linux)
	go test -tags soak -count=1 -timeout 60m -v -run TestSoak ./test/flood $(ARGS)
