package api

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func TestBlindSpotsAreShownUntilTheyAreMended(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Detectors.CostDrift.Action = detect.Ignore })
	r.play(st.Agent("agent", st.Chat(0, 0).Dropping(40)).Session("s").In("<b>shop"))

	spots := r.get("/v1/blind-spots").body["blind_spots"].([]any)
	require.Len(t, spots, 1)
	assert.Subset(t, spots[0], map[string]any{"service": "<b>shop", "missing": "attributes", "spans": 1.0, "detectors": []any{"budget", "no_progress"}})
	assert.Empty(t, r.get("/v1/blind-spots?service=other").body["blind_spots"])
	shown := sectionOf(r.get("/"), "blind")
	assert.Contains(t, shown, "&lt;b&gt;shop")
	assert.Contains(t, shown, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")

	r.wait(2 * time.Hour)
	assert.Empty(t, r.get("/v1/blind-spots").body["blind_spots"])
	assert.Empty(t, sectionOf(r.get("/"), "blind"))
}

func TestAServiceIsShownAsStoppedOnlyWhileItAsksAndHeeds(t *testing.T) {
	for cause, open := range map[string]func(*rig){
		"a loop":   func(r *rig) { r.play(storm("s")) },
		"a budget": func(r *rig) { r.play(spending("s", 6)) },
		"an order": func(r *rig) {
			r.play(spending("s", 0.1))
			r.act("s/block", `{"duration": "1h"}`)
		},
	} {
		r := newRig(t)
		service := func() any { return r.get("/v1/blind-spots?service=shop").body["services"].([]any)[0] }
		open(r)
		assert.Contains(t, r.get("/session?id=s").text, "An open breaker may not stop the sessions of shop.", cause)
		assert.Subset(t, service(), object{"protection": "watched"}, "looking at a page is not asking")

		// Calls that were under way come late.
		require.Equal(t, http.StatusForbidden, r.ask("?session=s").status, cause)
		r.app.Now = r.now.Add(-time.Minute)
		r.play(st.Agent("writer", st.Times(5, st.Chat(100, 10).Costing(0.01))).Session("s"))
		assert.Subset(t, service(), object{"protection": "stopped", "unstopped_usd": 0.0}, cause)
		assert.NotContains(t, r.get("/").text, "may not stop", cause)

		r.app.Now = r.now
		r.wait(10 * time.Second)
		r.play(st.Agent("writer", st.Times(5, st.Chat(100, 10).Costing(0.01))).Session("s"))
		r.play(st.Agent("writer", st.Times(5, st.Chat(100, 10).Costing(0.01))).Session("healthy"))
		assert.Subset(t, service(), object{"protection": "leaking", "unstopped_usd": 0.03}, cause)
		assert.Contains(t, sectionOf(r.get("/"), "protection"), "leaking", cause)
	}
}

func TestClaudeCodeAsShippedHasNoBlindSpotThatCanBeFixed(t *testing.T) {
	for _, hooks := range []bool{true, false} {
		r := newRig(t)
		for _, run := range harness.Runs(t) {
			if run.Name != "claude-code/long_run" {
				continue
			}
			for _, request := range run.Requests(t) {
				withoutContent(request)
				st.CatchUp(&r.now, request)
				r.gate.Guard.Observe(request, guard.Source{})
			}
		}
		if hooks {
			newClaudeCode(r).step("ls", "a", 0)
		}
		var fixable, unfixable []string
		for _, spot := range r.gate.Guard.BlindSpots() {
			if spot.Fixable {
				fixable = append(fixable, spot.Fix)
			} else {
				unfixable = append(unfixable, spot.Missing)
			}
		}
		assert.Equal(t, []string{"messages"}, unfixable)
		if hooks {
			assert.Empty(t, fixable)
		} else if assert.Len(t, fixable, 1) {
			assert.Contains(t, fixable[0], "hooks")
		}
	}
}

// withoutContent makes a recording of Claude Code what the shipped settings export, in the session s.
func withoutContent(request ptrace.Traces) {
	for _, group := range request.ResourceSpans().All() {
		for _, scoped := range group.ScopeSpans().All() {
			for _, span := range scoped.Spans().All() {
				span.Attributes().Remove("full_command")
				span.Attributes().PutStr("session.id", "s")
				span.Events().RemoveIf(func(ptrace.SpanEvent) bool { return true })
			}
		}
	}
}
