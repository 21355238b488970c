package api

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spantest"
)

func TestARefusalSaysWhyAndForHowLong(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	r.wait(15 * time.Second)

	refused := r.ask("?session=s")

	require.Len(t, r.trips, 1)
	assert.Equal(t, http.StatusForbidden, refused.status)
	assert.Equal(t, "false", refused.header.Get("X-Should-Retry"))
	assert.Equal(t, "no-store", refused.header.Get("Cache-Control"))
	assert.Subset(t, refused.body, map[string]any{
		"decision": "refuse", "session_id": "s", "breaker_state": "open", "detector": "tool_storm", "pattern": "repeat",
		"reason": r.trips[0].Reason, "cost_usd": 0.4, "cooldown_remaining_seconds": 45.0,
	})
	assert.Equal(t, r.trips[0].Reason+` [runguard_breaker_open: tool_storm, session "s"]`, refused.message())
	assert.JSONEq(t, refused.text, refused.header.Get(refusalHeader))
}

func TestTheGateFollowsTheBreaker(t *testing.T) {
	r := newRig(t)
	expect := func(status int, state string) {
		t.Helper()
		answer := r.ask("?session=s")
		assert.Equal(t, []any{status, state}, []any{answer.status, answer.body["breaker_state"]})
	}
	expect(http.StatusOK, "closed")
	r.play(spending("s", 0.01))
	expect(http.StatusOK, "closed")
	r.play(storm("s"))
	expect(http.StatusForbidden, "open")
	r.wait(time.Minute)
	expect(http.StatusOK, "half_open")
	r.play(spending("s", 0.01))
	expect(http.StatusOK, "closed")
	assert.Equal(t, []query.Decision{query.UnknownSession, query.Allow, query.Refuse, query.Allow, query.Allow}, r.decisions)
}

func TestASpentBudgetHasNoCooldownAndAskingDoesNotKeepItAlive(t *testing.T) {
	r := newRig(t)
	r.play(spending("s", 6))
	r.wait(59 * time.Minute)
	assert.Subset(t, r.ask("?session=s").body, map[string]any{"decision": "refuse", "detector": "budget", "cooldown_remaining_seconds": nil})
	r.wait(time.Minute)
	assert.Equal(t, "unknown_session", r.ask("?session=s").body["decision"])
}

func TestATripThatOnlyAlertsRefusesNobody(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Detectors.ToolStorm.Action = detect.Alert })
	r.play(storm("s"))
	require.Len(t, r.trips, 1)
	assert.Equal(t, "allow", r.ask("?session=s").body["decision"])
}

func TestObserveModeRefusesNobody(t *testing.T) {
	r := newRig(t, func(c *guard.Config) {
		c.Mode = policy.Observe
		c.Overrides = []policy.Override{{Services: []string{"strict"}, Mode: policy.Enforce}}
	})
	r.play(storm("watched"), storm("enforced").In("strict"))
	r.act("blocked/block", `{"duration": "1h"}`)

	for session, detector := range map[string]string{"watched": "tool_storm", "blocked": "manual"} {
		answer := r.ask("?session=" + session)
		assert.Equal(t, http.StatusOK, answer.status)
		assert.Subset(t, answer.body, map[string]any{"decision": "would_refuse", "breaker_state": "open", "detector": detector})
		assert.NotContains(t, answer.body, "error")
	}
	assert.Subset(t, r.ask("?session=watched&session=enforced").body, map[string]any{"decision": "refuse", "session_id": "enforced"})
}

func TestTheVerdictHasTheServicesLimits(t *testing.T) {
	r := newRig(t, func(c *guard.Config) {
		c.Overrides = []policy.Override{{Services: []string{"shop"}, Detectors: map[string]any{"budget": map[string]any{"session_usd": 50}}}}
	})
	limits := map[string]any{"budget_usd": 5.0, "validation_failures": 3.0, "tool_repeats": 4.0, "max_depth": 3.0, "cost_drift_ratio": 2.5}
	assert.Equal(t, limits, r.ask("?session=new").body["limits"])

	limits["budget_usd"] = 50.0
	assert.Equal(t, limits, r.post("?session=new", r.app.Trace(spantest.Span("GET /"))).body["limits"], "the resource names the service")
	r.play(spending("s", 1).With("runguard.limit.budget_usd", 2.0))
	assert.Equal(t, limits, r.ask("?session=s").body["limits"], "the app's own limits are left out")
}

func TestTheRefusalHeaderIsASCIIAndFitsNginxsBuffer(t *testing.T) {
	r := newRig(t)
	for id, whole := range map[string]bool{"会話 🙂\r\n\x7f": true, strings.Repeat("\x01", 256): false} {
		r.play(storm(id))
		refused := r.ask("?session=" + url.QueryEscape(id))
		header := refused.header.Get(refusalHeader)
		assert.Regexp(t, `^[ -~]+$`, header)
		assert.LessOrEqual(t, len(header), maxRefusalHeader)
		var parsed verdict
		require.NoError(t, json.Unmarshal([]byte(header), &parsed))
		assert.Equal(t, refusalCode, parsed.Error.Code)
		assert.Contains(t, parsed.Error.Message, "tool_storm")
		assert.Equal(t, whole, parsed.SessionID == id)
	}
}

func TestPostedSpansAreJudgedInTheSameRoundTrip(t *testing.T) {
	for name, query := range map[string]string{"named": "?session=s", "named by the spans": ""} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			spans := r.app.Trace(storm("s").Unfinished())
			last := len(spans) - 1
			assert.Equal(t, http.StatusOK, r.post(query, spans[:last]).status)
			refused := r.post(query, spans[last:])
			assert.Equal(t, http.StatusForbidden, refused.status)
			assert.Subset(t, refused.body, map[string]any{"session_id": "s", "detector": "tool_storm"})
		})
	}
}

func TestAPostThatNamesNoSessionIsForTheSpanThatEndedLast(t *testing.T) {
	r := newRig(t)
	early, late := r.app.Trace(storm("early")), r.app.Trace(spending("late", 0.01))
	assert.Subset(t, r.post("", append(late, early...)).body, map[string]any{"decision": "allow", "session_id": "late"})
}

func TestASpanThatIsPostedAndExportedCountsOnce(t *testing.T) {
	r := newRig(t)
	first, second := r.app.Trace(storm("posted first")), r.app.Trace(storm("exported first"))
	r.post("", first)
	r.export(append(first, second...))
	r.post("", second)
	r.post("", second)

	assert.Len(t, r.trips, 2)
	for _, id := range []string{"posted%20first", "exported%20first"} {
		assert.Subset(t, r.get("/v1/sessions/"+id).body, map[string]any{"model_calls": 4.0, "tool_calls": 4.0, "cost_usd": 0.4})
	}
}

func TestPostBodies(t *testing.T) {
	spans := spantest.NewApp("shop", epoch).Trace(storm("s")).Batch()
	asJSON, err := (&ptrace.JSONMarshaler{}).MarshalTraces(spans)
	require.NoError(t, err)
	asProtobuf, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(spans)
	require.NoError(t, err)

	for name, c := range map[string]struct {
		contentType, body string
		status            int
		message           string
	}{
		"JSON":             {"Application/JSON; charset=utf-8", string(asJSON), http.StatusForbidden, refusalCode},
		"protobuf":         {protobufType, string(asProtobuf), http.StatusForbidden, refusalCode},
		"nothing":          {"", "", http.StatusOK, ""},
		"no spans":         {jsonType, "{}", http.StatusOK, ""},
		"no type":          {"", string(asJSON), http.StatusUnsupportedMediaType, protobufType},
		"a form's type":    {"text/plain", string(asJSON), http.StatusUnsupportedMediaType, protobufType},
		"the other type":   {jsonType, string(asProtobuf), http.StatusBadRequest, "not an OTLP trace export"},
		"cut-off JSON":     {jsonType, string(asJSON[:len(asJSON)-9]), http.StatusBadRequest, "not an OTLP trace export"},
		"cut-off protobuf": {protobufType, string(asProtobuf[:len(asProtobuf)-9]), http.StatusBadRequest, "not an OTLP trace export"},
		"too large":        {protobufType, strings.Repeat(string(asProtobuf), 40), http.StatusRequestEntityTooLarge, "65536 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			answer := r.do(http.MaxBytesHandler(r.gate.Handler(), 64<<10), http.MethodPost, "/v1/gate?session=s", c.body, "Content-Type: "+c.contentType)
			assert.Equal(t, c.status, answer.status)
			assert.Contains(t, answer.message(), c.message)
			if c.status != http.StatusForbidden {
				assert.Zero(t, r.get("/v1/sessions").body["total"], "no part of the body counts")
			}
		})
	}
}

func TestEachListenerServesOnlyItsOwnRoutes(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	for _, target := range []string{"/", "/session?id=s", "/v1/sessions", "/v1/sessions/s"} {
		assert.Equal(t, http.StatusNotFound, r.do(r.gate.Handler(), http.MethodGet, target, "").status, target)
	}
	assert.Equal(t, http.StatusNotFound, r.do(r.gate.Handler(), http.MethodPost, "/v1/sessions/s/reset", "{}", "Content-Type: "+jsonType).status)
	assert.Equal(t, http.StatusNotFound, r.get("/v1/gate?session=s").status)
	assert.Equal(t, http.StatusMethodNotAllowed, r.get("/v1/sessions/s/reset").status)
	assert.Equal(t, http.StatusForbidden, r.ask("?session=s").status)
}
