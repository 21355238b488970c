.PHONY: bench-proxy

bench-proxy: collector build/recorder/guarded/.ready ## Time a call directly and through nginx, LiteLLM and the proxy, and hold 2,000 streams (Linux)
	go test ./test/proxy -run '^$$' -bench . -benchtime 1x -timeout 30m
