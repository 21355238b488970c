package collector

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func gateStorm(session string) spantest.Node {
	step := spantest.Sequence(spantest.Chat(100, 10).Session(session), spantest.Tool("search", "{}", "nothing").Session(session))
	return spantest.Agent("researcher", spantest.Times(4, step)).Unfinished()
}

func TestGateReflectsEveryAcknowledgedExport(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners)
	spans := spantest.NewApp("shop", time.Now()).Trace(gateStorm("s"))
	for i, request := range spans {
		c.Send(request)
		status, body := harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate?session=s", "", nil)
		assert.Equal(t, i == len(spans)-1, status == http.StatusForbidden, body)
	}

	status, body := harness.Fetch(t, http.MethodPost, "http://"+c.Admin+"/v1/sessions/s/reset", "application/json", nil)
	require.Equal(t, http.StatusOK, status, body)
	status, _ = harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate?session=s", "", nil)
	assert.Equal(t, http.StatusOK, status)
	assert.Regexp(t, `RunGuard admin action.*"action": "reset", "session_id": "s"`, c.Log())
	assert.Regexp(t, `(?m)^otelcol_processor_runguard_gate_requests\{decision="refuse".*\} 1$`, c.Scrape())
}

func TestGateForwardsOnlyTripsAndCountsASpanOnce(t *testing.T) {
	c, app := harness.StartCollector(t, harness.Listeners), spantest.NewApp("shop", time.Now())
	onlyPosted, alsoExported := app.Trace(gateStorm("posted")), app.Trace(gateStorm("both"))
	for _, spans := range []spantest.Spans{onlyPosted, alsoExported} {
		status, body := harness.Fetch(t, http.MethodPost, "http://"+c.Gate+"/v1/gate", "application/x-protobuf", harness.Protobuf(t, spans.Batch()))
		require.Equal(t, http.StatusForbidden, status, body)
	}
	c.Send(alsoExported...)

	_, session := harness.Fetch(t, http.MethodGet, "http://"+c.Admin+"/v1/sessions/both", "", nil)
	assert.Contains(t, session, `"model_calls":4,"tool_calls":4,`)
	assert.Regexp(t, `(?m)^otelcol_processor_runguard_tokens\{.*type="input"\} 800$`, c.Scrape())
	require.NoError(t, c.Stop())
	exported := map[string][]string{}
	for _, span := range harness.Spans(c.Exported()...) {
		exported[span.TraceID().String()] = append(exported[span.TraceID().String()], span.Name())
	}
	assert.Equal(t, []string{"runguard.trip"}, exported[onlyPosted.At(0).TraceID().String()])
	assert.Len(t, exported[alsoExported.At(0).TraceID().String()], len(alsoExported)+1)
}
