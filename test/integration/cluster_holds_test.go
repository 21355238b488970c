//go:build integration

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/test/harness"
)

func TestClusterLimitHoldsUnderParallelCalls(t *testing.T) {
	const calls, callUSD, limitUSD = 200, 0.5, 20.0
	var billed, refused atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		id := billed.Add(1)
		// The calls must be under way together.
		time.Sleep(2 * time.Second)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": "%d", "model": "gpt-4o", "usage": {"prompt_tokens": 1000, "completion_tokens": 1},
			"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "Yes."}}]}`, id)
	}))
	defer provider.Close()
	f := startClusterFleet(t, 3, startClusterValkey(t), fmt.Sprintf(`
receivers:
  runguard_proxy: {endpoint: "${env:PROXY}", gate: {endpoint: "http://${env:GATE}", timeout: 1m}, upstreams: {model: {endpoint: %q}}}
processors:
  runguard:
    budgets: [{name: daily, by: [customer.id], period: day, limit_usd: %g, timezone: %s}]
    pricing: {models: {gpt-4o: {input: 500, output: 100}}}
service: {pipelines: {traces: {receivers: [otlp, runguard_proxy]}}}`, provider.URL, limitUSD, harness.NoonZone(time.Now())))
	f.settle()

	body := fmt.Sprintf(`{"model": "gpt-4o", "max_tokens": 1, "messages": [{"role": "user", "content": %q}]}`, strings.Repeat("the ", 1000))
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() {
			url := "http://" + f.collectors[i%3].Proxy + "/customer.id=acme/model/v1/chat/completions"
			if status, _ := harness.Fetch(t, http.MethodPost, url, "application/json", []byte(body)); status == http.StatusForbidden {
				refused.Add(1)
			}
		})
	}
	callers.Wait()
	t.Logf("%d calls were made, for $%.2f", billed.Load(), callUSD*float64(billed.Load()))
	assert.InEpsilon(t, limitUSD, callUSD*float64(billed.Load()), 0.1)
	assert.EqualValues(t, calls, billed.Load()+refused.Load())
}
