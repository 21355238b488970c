package guard

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// inputBySession plays traces span by span, and returns each session's input tokens.
func inputBySession(t *testing.T, traces ...st.Node) map[string]int64 {
	w, tokens := newWorld(t, nil), map[string]int64{}
	w.observe(st.NewApp("app", epoch).Trace(traces...)...)
	for id, used := range w.figures() {
		tokens[id] = used.InputTokens
	}
	return tokens
}

func TestWhichSessionASpanBelongsTo(t *testing.T) {
	talk := func(id string, tokens int, more ...st.Node) st.Node {
		return st.Agent("worker", st.Chat(tokens, 1).Conversation(id), st.Sequence(more...)).Conversation(id)
	}
	for name, c := range map[string]struct {
		traces []st.Node
		want   map[string]int64
	}{
		"a sub-agent belongs to its caller": {[]st.Node{talk("a", 1, talk("generated", 2))}, map[string]int64{"a": 3}},
		"conversations under one job":       {[]st.Node{st.Span("job", talk("a", 1), talk("b", 2))}, map[string]int64{"a": 1, "b": 2}},
		"a better key on a wrapper":         {[]st.Node{st.Span("request", talk("a", 1), talk("b", 2)).Session("s")}, map[string]int64{"s": 3}},
		"a better key further in":           {[]st.Node{talk("a", 1, st.Chat(2, 1).Session("s"))}, map[string]int64{"a": 1, "s": 2}},
		"an empty id":                       {[]st.Node{talk("a", 1).Session("")}, map[string]int64{"a": 1}},
		"a call takes its run's":            {[]st.Node{st.Agent("worker", st.Chat(1, 1), st.Chat(2, 1).Session("s"))}, map[string]int64{"s": 3}},
		"callers that share a sub-agent's id": {
			[]st.Node{talk("a", 1, talk("shared", 10)), talk("b", 2, talk("shared", 20))}, map[string]int64{"a": 11, "b": 22},
		},
	} {
		assert.Equal(t, c.want, inputBySession(t, c.traces...), name)
	}
}

func TestWithoutAnIDTheTraceIsTheSession(t *testing.T) {
	w, spans := newWorld(t, nil), st.NewApp("app", epoch).Trace(healthyTurn)
	w.observe(spans...)
	assert.Contains(t, w.figures(), spans.At(0).TraceID().String())
}

func TestScopeKeepsEqualIDsApart(t *testing.T) {
	w, app := newWorld(t, func(c *Config, _ *Options) { c.Session.Scope = []string{"tenant"} }), appInOneSession()
	for _, tenant := range []string{"a", "b"} {
		app.Resource["tenant"] = tenant
		assert.Empty(t, w.observe(app.Trace(callCosting(3))...))
	}
	trips := w.observe(app.Trace(callCosting(3))...)
	require.Len(t, trips, 1)
	assert.Equal(t, "b", trips[0].Session.Scope)
}

func TestAnOpenBreakerMovesWithItsEvidence(t *testing.T) {
	helper := st.Agent("helper", st.Times(4, asking(sameLookup.Conversation("generated")))).Conversation("generated")
	w, spans := newWorld(t, nil), st.NewApp("app", epoch).Trace(st.Agent("lead", helper).Conversation("caller"))
	require.Len(t, w.observe(spans[:len(spans)-1]...), 1)
	assert.Equal(t, breaker.Open, w.breakerOf("generated"))
	assert.Empty(t, w.observe(spans[len(spans)-1]))
	assert.Equal(t, breaker.Open, w.breakerOf("caller"))
	assert.Empty(t, w.breakerOf("generated"))
}

func TestEachTokenCountsOnce(t *testing.T) {
	call, embedding := st.Chat(100, 1), st.Chat(7, 0).With("gen_ai.operation.name", "embeddings")
	for name, c := range map[string]struct {
		run          st.Node
		input, calls int64
	}{
		"a run's totals over its calls":     {st.Agent("a", call, st.Chat(200, 1)).Usage(300, 2), 300, 2},
		"a run's totals alone":              {st.Agent("a", st.Chat(0, 0)).Usage(300, 2), 300, 1},
		"a call inside a call":              {call.Over(call), 100, 1},
		"a failed call inside itself":       {call.Failing("cut").Over(call.Failing("cut")), 100, 1},
		"an embedding inside itself":        {embedding.Over(embedding), 7, 1},
		"an embedding inside a call":        {call.Over(embedding), 107, 2},
		"a failed attempt inside a call":    {call.Over(st.Chat(0, 0).Failing("429"), call), 100, 2},
		"negative figures take nothing off": {st.Agent("a", call, st.Chat(-50, -1)), 100, 2},
		"absurd figures add nothing":        {st.Agent("a", call, st.Chat(math.MaxInt64, 0).Costing(math.NaN())), 100, 2},
	} {
		w := newWorld(t, nil)
		w.observe(appInOneSession().Trace(c.run)...)
		got := w.figures()["s"]
		assert.Equal(t, []int64{c.input, c.calls}, []int64{got.InputTokens, got.ModelCalls}, name)
		assert.Equal(t, c.input, w.used.InputTokens, "%s, in the metrics", name)
	}
}
