package runguardprocessor

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

func TestSpansPassAtOnceAndUnchanged(t *testing.T) {
	r, sink := newRig(t, nil), new(consumertest.TracesSink)
	p := r.pipeline(sink)
	assert.False(t, p.Capabilities().MutatesData)

	withoutIDs := costlyCalls("broken", 0, 1)
	withoutIDs.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).SetTraceID([16]byte{})
	for _, request := range append(pydanticRecording(t, "storm_in_one_run"), withoutIDs) {
		before := harness.Protobuf(t, request)
		request.MarkReadOnly()
		r.send(p, request)
		assert.True(t, slices.Contains(sink.AllTraces(), request), "the very same batch has been passed on")
		assert.Equal(t, before, harness.Protobuf(t, request))
	}
	assert.Equal(t, int64(1), r.counter("spans", "kind")["invalid"])
}

func TestDownstreamErrorGoesBackUnchangedAndTheResendCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, refusal := newRig(t, nil), errors.New("the backend is down")
		p := r.pipeline(consumertest.NewErr(refusal))
		requests := pydanticRecording(t, "polling")
		for _, request := range requests {
			for range 5 {
				assert.Same(t, refusal, p.ConsumeTraces(t.Context(), request))
			}
		}
		assert.Equal(t, int64(4*len(requests)), r.counter("spans", "kind")["resent"])
		assert.Empty(t, r.counter("trips", "detector"))
	})
}

func TestPipelinesShareOneStateAndATripLeavesByTheOneThatCompletedIt(t *testing.T) {
	r := newRig(t, nil)
	first, second := new(consumertest.TracesSink), new(consumertest.TracesSink)
	a, b := r.pipeline(first), r.pipeline(second)
	requests := pydanticRecording(t, "storm_in_one_run")
	r.send(a, requests[:6]...) // Three of the four equal calls.
	r.send(b, requests[6:8]...)
	r.stop(b)
	r.stop(a)
	assert.Empty(t, tripSpansIn(first.AllTraces()))
	assert.Len(t, tripSpansIn(second.AllTraces()), 1)
}

func TestStateOutlivesAPipelineButNotTheLastOne(t *testing.T) {
	r := newRig(t, nil)
	a, b := r.pipeline(consumertest.NewNop()), r.pipeline(consumertest.NewNop())
	call := costlyCalls("shop", 0, 1)
	r.send(a, call)
	r.stop(a)
	r.send(b, call)
	assert.Equal(t, map[string]int64{"model_call": 1, "resent": 1}, r.counter("spans", "kind"))
	r.stop(b)
	r.send(r.pipeline(consumertest.NewNop()), call)
	assert.Equal(t, map[string]int64{"model_call": 2, "resent": 1}, r.counter("spans", "kind"))
}

func TestTurnsWhoseRootsNeverComeAreJudgedOnceQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, sink := newRig(t, nil), new(consumertest.TracesSink)
		requests := pydanticRecording(t, "drift_growing_payloads")
		for _, span := range harness.Spans(requests...) {
			if span.ParentSpanID().IsEmpty() {
				span.SetParentSpanID(spanID(1))
			}
		}
		r.send(r.pipeline(sink), requests...)
		synctest.Wait()
		require.Empty(t, tripSpansIn(sink.AllTraces()))
		time.Sleep(time.Minute)
		assert.Len(t, tripSpansIn(sink.AllTraces()), 1)
	})
}

func TestASecondRunGuardIgnoresTrips(t *testing.T) {
	upstream, sink := newRig(t, nil), new(consumertest.TracesSink)
	p := upstream.pipeline(sink)
	upstream.send(p, costlyCalls("shop", 0, 1))
	upstream.stop(p)
	trips := slices.DeleteFunc(sink.AllTraces(), func(batch ptrace.Traces) bool { return len(tripSpansIn([]ptrace.Traces{batch})) == 0 })
	require.Len(t, trips, 1)

	downstream := newRig(t, nil)
	downstream.send(downstream.pipeline(consumertest.NewNop()), trips...)
	assert.Equal(t, map[string]int64{"other": 1}, downstream.counter("spans", "kind"))
}
