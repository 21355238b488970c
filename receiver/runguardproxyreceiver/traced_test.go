package runguardproxyreceiver

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/guard"
)

// app exports its own spans of an agent's work, as the service shop and the session "app".
type app struct {
	*agent
	spans byte
}

func (a *app) export(start, end time.Time, attributes object) {
	a.settle()
	a.spans++
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	scoped := resource.ScopeSpans().AppendEmpty()
	scoped.Scope().SetName("the app's")
	span := newSpan(scoped.Spans(), "span", start, end)
	span.SetTraceID(pcommon.TraceID{15: 1})
	span.SetSpanID(pcommon.SpanID{7: a.spans})
	span.SetParentSpanID(pcommon.SpanID{0: 1})
	attributes["session.id"] = "app"
	require.NoError(a.t, span.Attributes().FromRaw(attributes))
	a.observe(traces, guard.Source{})
}

// step has the proxy see a call, and then exports the spans of the call and its tool. record changes the call's.
func (a *app) step(query string, record func(call object, start, end *time.Time)) bool {
	start := a.now()
	if !a.searches(query, "All about "+query) {
		return false
	}
	end := a.now()
	call := object{"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 10_000, "gen_ai.usage.output_tokens": 100}
	record(call, &start, &end)
	a.export(start, end, call)
	a.export(end, a.now(), object{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search",
		"gen_ai.tool.call.arguments": marshal(object{"query": query}), "gen_ai.tool.call.result": "All about " + query,
	})
	return true
}

func (r *rig) spenders() (spenders []session) {
	for _, s := range r.sessions() {
		if s.USD > 0 {
			spenders = append(spenders, s)
		}
	}
	return spenders
}

func TestACallThatTheAppTracesTooCountsOnceUnderTheAppsName(t *testing.T) {
	const trace = "traceparent: 00-00000000000000000000000000000001-%016x-01"
	for name, c := range map[string]struct {
		header func(a *app) string
		record func(a *app, call object, start, end *time.Time)
	}{
		"by its id": {nil, func(a *app, call object, _, _ *time.Time) {
			call["gen_ai.response.id"] = "chatcmpl-" + a.lastID
			delete(call, "gen_ai.usage.input_tokens")
			delete(call, "gen_ai.usage.output_tokens")
		}},
		"by its counts":    {nil, nil},
		"in a named one":   {func(*app) string { return "X-RunGuard-Session: app" }, nil},
		"without thoughts": {nil, func(_ *app, call object, _, _ *time.Time) { call["gen_ai.usage.output_tokens"] = 40 }},
		"beneath its span": {func(a *app) string { return fmt.Sprintf(trace, a.spans+1) }, nil},
		"after the reply": {func(*app) string { return fmt.Sprintf(trace, 999) }, func(a *app, _ object, start, end *time.Time) {
			a.wait(10 * time.Millisecond)
			*start, *end = a.now(), a.now()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a := &app{agent: newAgent(newRig(t, func(r *rig) { r.settings.Detectors.Budget.SessionUSD = 7.5 * chatWire.usd }), chatWire, "Go.")}
			assert.Equal(t, 7, allowed(func(n int) bool {
				if c.header != nil {
					a.headers = []string{c.header(a)}
				}
				return a.step(topics[n%10], func(call object, start, end *time.Time) {
					if c.record != nil {
						c.record(a, call, start, end)
					}
				})
			}), "the app's session has the budget")
			spenders := a.spenders()
			require.Len(t, spenders, 1)
			assert.InEpsilon(t, 7*chatWire.usd, spenders[0].USD, 1e-6)
			assert.Equal(t, []any{"app", 7, 7}, []any{spenders[0].ID, spenders[0].ModelCalls, spenders[0].ToolCalls})
			assert.Len(t, a.trips, 1)
		})
	}
}

func TestSpendOnItsWayToTheAppsServiceIsNoSurgeOfTheProxys(t *testing.T) {
	// One call's cost stands for all that a busy service spends while its spans are being exported.
	a := &app{agent: newAgent(newRig(t, func(r *rig) { r.settings.Detectors.SpendSurge.MinUSD = chatWire.usd / 2 }), chatWire, "Go.")}
	for hour := range 6 {
		require.True(t, a.step(topics[hour], func(object, *time.Time, *time.Time) {
			a.settle()
			a.report(a.engine.Sweep())
		}))
		a.wait(time.Hour)
	}
	assert.Empty(t, a.trips)
}

func TestALoopThatTheAppTracesTooIsStoppedOnTimeAndCanBeExempted(t *testing.T) {
	a := &app{agent: newAgent(newRig(t), chatWire, "Go.")}
	repeat := func(int) bool { return a.step("q", func(object, *time.Time, *time.Time) {}) }
	assert.Equal(t, 4, allowed(repeat))
	assert.Contains(t, a.last.body, `session \"app\"`)
	assert.Len(t, a.trips, 1)
	a.admin(http.MethodPost, "/v1/sessions/app/exempt", `{"duration": "1h"}`, new(object))
	assert.Equal(t, 20, allowed(repeat))
}

func TestAnotherCallAtTheSameTimeIsNoDuplicate(t *testing.T) {
	for name, c := range map[string]struct {
		header string
		record func(call object)
	}{
		"other counts":    {"x: y", func(call object) { call["gen_ai.usage.input_tokens"] = 10_001 }},
		"another id":      {"x: y", func(call object) { call["gen_ai.response.id"] = "other" }},
		"another session": {named, func(object) {}},
	} {
		a := &app{agent: newAgent(newRig(t), chatWire, "Go.", c.header)}
		a.step("q", func(call object, _, _ *time.Time) { c.record(call) })
		assert.Len(t, a.spenders(), 2, name)
	}
}

func TestToolCallsThatAProgramsHooksTellOfCountOnce(t *testing.T) {
	a := newAgent(newRig(t), messagesWire, "Go.", "X-Claude-Code-Session-Id: s")
	for _, topic := range topics {
		require.True(t, a.searches(topic, "All about "+topic))
		call := object{"tool_use_id": a.lastID, "tool_name": "search", "tool_input": object{"query": topic}, "tool_response": "All about " + topic}
		hook := marshal(object{"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": []object{call}})
		answer, err := a.client.Post(a.config.Gate.Endpoint+"/v1/hooks/claude-code", "application/json", strings.NewReader(hook))
		require.NoError(t, err)
		answer.Body.Close()
		require.Equal(t, http.StatusOK, answer.StatusCode)
	}
	assert.Equal(t, len(topics), a.onlySession().ToolCalls)
	assert.Empty(t, a.trips)
}
