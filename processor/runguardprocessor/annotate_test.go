package runguardprocessor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func annotatedCosts(requests ...ptrace.Traces) (costs []string) {
	for _, span := range harness.Spans(requests...) {
		if cost, ok := span.Attributes().Get(costKey); ok {
			source, _ := span.Attributes().Get(costSourceKey)
			costs = append(costs, cost.AsString()+" "+source.Str())
		}
	}
	return costs
}

func TestAnnotateGivesEachCallItsCostOnce(t *testing.T) {
	call := st.Chat(10, 1).Costing(0.25)
	// The second call is recorded by the app, and beneath that by a gateway.
	run := st.Agent("a", st.Chat(10, 1).Costing(0.5), st.Tool("t", "{}", "x"), call.Over(call.In("gateway"))).Usage(20, 2).Session("s")
	for name, deliver := range map[string]func(st.Spans) []ptrace.Traces{
		"streamed":  func(spans st.Spans) []ptrace.Traces { return spans },
		"one batch": func(spans st.Spans) []ptrace.Traces { return []ptrace.Traces{spans.Batch()} },
		"app first": func(spans st.Spans) []ptrace.Traces { spans[2], spans[3] = spans[3], spans[2]; return spans },
	} {
		t.Run(name, func(t *testing.T) {
			r, start := newRig(t, map[string]any{"annotate": true}), time.Now()
			p := r.pipeline(consumertest.NewNop())
			assert.True(t, p.Capabilities().MutatesData)
			for _, attempt := range []string{"first", "resent"} {
				requests := deliver(st.NewApp("shop", start).Trace(run))
				r.send(p, requests...)
				assert.Equal(t, []string{"0.5 reported", "0.25 reported"}, annotatedCosts(requests...), attempt)
			}
		})
	}
}

func TestSpansAreOnlyReadUnlessAnnotateIsSet(t *testing.T) {
	r := newRig(t, nil)
	p, request := r.pipeline(consumertest.NewNop()), costlyCalls("shop", 0, 1)
	request.MarkReadOnly()
	r.send(p, request)
	assert.False(t, p.Capabilities().MutatesData)
}

func TestMetricsTakeBoundedAttributes(t *testing.T) {
	r := newRig(t, map[string]any{"metrics": map[string]any{"attributes": []string{"team"}}})
	p, app := r.pipeline(consumertest.NewNop()), st.NewApp("shop", time.Now())
	call := st.Chat(10, 1).With("gen_ai.usage.cache_read.input_tokens", 4).Lasting(time.Millisecond)
	r.send(p, app.Trace(call, call.With("team", "search")).Batch())
	app.Resource = map[string]any{"team": "ads"}
	r.send(p, app.Trace(call).Batch())
	assert.Equal(t, map[string]int64{"": 4, "search": 4, "ads": 4}, r.counter("cached_tokens", "team"))
	assert.Equal(t, map[string]int64{"input": 30, "output": 3}, r.counter("tokens", "type"))

	r.send(p, app.Traces(200, func(i int) st.Node { return call.With("team", fmt.Sprint(i)) }).Batch())
	byTeam := r.counter("cached_tokens", "team")
	assert.Len(t, byTeam, maxAttributeValues+2)
	assert.EqualValues(t, 4*102, byTeam[otherLabel])
}

func TestMetricsAttributesMustMakeLabelsOfTheirOwn(t *testing.T) {
	require.NoError(t, (&MetricsConfig{Attributes: []string{"team", "deployment.environment.name"}}).check())
	for _, names := range [][]string{{"model"}, {"a.b", "a_b"}, {""}, {"a", "b", "c", "d", "e"}} {
		assert.ErrorContains(t, (&MetricsConfig{Attributes: names}).check(), "metrics.attributes", names)
	}
}
