package runguardprocessor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

// tripOf returns the one trip that the requests give, in its batch.
func tripOf(t *testing.T, requests []ptrace.Traces) (*rig, ptrace.Traces, ptrace.Span) {
	r, next := newRig(t, nil), new(backend)
	p := r.pipeline(next)
	r.send(p, requests...)
	r.stop(p)
	require.Equal(t, 1, next.SpanCount())
	return r, next.AllTraces()[0], tripSpansIn(next.AllTraces())[0]
}

func TestTripSpanSitsUnderTheOffendingSpanAndLinksToEarlierTraces(t *testing.T) {
	requests := pydanticRecording(t, "storm_outer_loop")
	var calls []ptrace.Span
	var resource pcommon.Resource
	for from, span := range harness.Spans(requests...) {
		if _, isTool := span.Attributes().Get("gen_ai.tool.name"); isTool {
			calls, resource = append(calls, span), from
		}
	}
	r, batch, trip := tripOf(t, requests)
	fourth := calls[3]
	assert.Equal(t, fourth.TraceID(), trip.TraceID())
	assert.Equal(t, fourth.SpanID(), trip.ParentSpanID())
	assert.Equal(t, fourth.EndTimestamp(), trip.StartTimestamp())
	assert.Equal(t, resource.Attributes().AsRaw(), batch.ResourceSpans().At(0).Resource().Attributes().AsRaw())
	require.Equal(t, 3, trip.Links().Len())
	for i, link := range trip.Links().All() {
		assert.Equal(t, calls[i].TraceID(), link.TraceID())
		assert.Equal(t, calls[i].SpanID(), link.SpanID())
	}

	got, offender := trip.Attributes().AsRaw(), fourth.Attributes().AsRaw()
	assert.Equal(t, ptrace.StatusCodeError, trip.Status().Code())
	assert.Positive(t, got["runguard.session.cost_usd"])
	delete(got, "runguard.session.cost_usd")
	assert.Equal(t, map[string]any{
		"runguard.detector": "tool_storm", "runguard.pattern": "repeat", "runguard.action": "block",
		"runguard.reason": trip.Status().Message(), "runguard.observed": 4.0, "runguard.threshold": 4.0,
		"runguard.breaker.state": "open", "runguard.session.id": offender["gen_ai.conversation.id"],
		"gen_ai.agent.name": offender["gen_ai.agent.name"], "gen_ai.tool.name": offender["gen_ai.tool.name"],
	}, got)

	logged := r.logs.FilterMessage("RunGuard tripped").All()
	require.Len(t, logged, 1)
	assert.Equal(t, trip.Status().Message(), logged[0].ContextMap()["reason"])
	assert.Equal(t, trip.TraceID().String(), logged[0].ContextMap()["trace_id"])

	_, _, again := tripOf(t, requests)
	assert.Equal(t, trip.SpanID(), again.SpanID(), "the id comes from the evidence")
}

func TestTripSpansCarryTheirDetectorsOwnAttributes(t *testing.T) {
	for name, want := range map[string]struct{ has, lacks string }{
		"cascade_stuck":     {"runguard.validation.fields", "runguard.recursion.path"},
		"recursion_unwinds": {"runguard.recursion.path", "runguard.validation.fields"},
		"storm_queue":       {"gen_ai.tool.name", "runguard.session.id"},
	} {
		t.Run(name, func(t *testing.T) {
			r, next := newRig(t, nil), new(backend)
			p := r.pipeline(next)
			r.send(p, pydanticRecording(t, name)...)
			r.stop(p)
			trips := tripSpansIn(next.AllTraces())
			require.NotEmpty(t, trips)
			got := trips[len(trips)-1].Attributes().AsRaw()
			assert.NotEmpty(t, got[want.has])
			assert.NotContains(t, got, want.lacks)
		})
	}
}

func TestContentReachesNoTripOrLog(t *testing.T) {
	const secret = "hunter2"
	requests := pydanticRecording(t, "storm_outer_loop")
	for _, span := range harness.Spans(requests...) {
		if _, isTool := span.Attributes().Get("gen_ai.tool.name"); isTool {
			span.Attributes().PutStr("gen_ai.tool.call.arguments", `{"password":"`+secret+`"}`)
			span.Attributes().PutStr("gen_ai.tool.call.result", "Error: "+secret)
			span.Status().SetMessage(secret)
		}
	}
	r, batch, _ := tripOf(t, requests)
	assert.NotContains(t, string(harness.Protobuf(t, batch)), secret)
	assert.NotContains(t, fmt.Sprint(r.logs.All()), secret)
}
