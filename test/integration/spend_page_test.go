//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

// spendMonth gives a service a month of days that differ a little.
func spendMonth(collector *harness.Collector, service, model string, sessions int) {
	call := st.Chat(60_000, 800).With("gen_ai.request.model", model).With("gen_ai.usage.cache_read.input_tokens", 20_000)
	var spans st.Spans
	for day := 30; day > 0; day-- {
		spans = append(spans, st.NewApp(service, time.Now().AddDate(0, 0, -day)).Traces(sessions+day%7, func(i int) st.Node {
			return st.Agent([]string{"planner", "writer"}[i%2], call).Session(fmt.Sprint(service, day, i))
		})...)
	}
	collector.Send(spans.Batch())
}

func TestSpendPageLeadsFromASurgeToItsAcceptance(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t, harness.Listeners, `processors: {runguard: {detectors: {spend_surge: {action: block}}}}`)
	spendMonth(collector, "shop", "gpt-4o", 10)
	spendMonth(collector, "Обслуживание клиентов <b>&", "a-model-that-has-no-price-and-a-rather-long-name-2027-01-01", 3)
	collector.Send(st.NewApp("new-this-hour", time.Now()).Trace(st.Chat(1, 1).Costing(1))...)
	alertingSurge(t, collector, "shop")
	var signedOut atomic.Bool
	admin := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: collector.Admin})
	signIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/login":
			fmt.Fprint(w, "Please sign in")
		case signedOut.Load():
			http.Redirect(w, r, "/login", http.StatusFound)
		default:
			admin.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(signIn.Close)

	b := harness.StartBrowser(t)
	b.Open(signIn.URL + "/spend")
	assert.Contains(t, pageText(b, "#services"), "Обслуживание клиентов <b>&")
	assert.Contains(t, pageText(b, "#as-of"), "~ marks an amount that is partly a guess")
	pageFits(t, b, "spend")
	pageFollow(b, "#notices a")
	assert.Contains(t, pageText(b, "#state"), "The gate refuses its new sessions until")
	assert.Contains(t, pageText(b, "#suggested"), "limit_usd:")
	pageFits(t, b, "spend-service")
	b.Click(".chart li.marked a")
	pageAwait(t, b, ".figures", "In 1 day")

	signedOut.Store(true)
	pageAct(b, "#accept")
	pageAwait(t, b, "#outcome", "did not confirm")
	signedOut.Store(false)
	pageAct(b, "#accept")
	pageAwait(t, b, "#state", "has been part of its usual since")
	assert.Empty(t, pageShown(b, "#accept"))
}
