package guard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/names"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func TestAFloodEvictsHealthySessionsFirst(t *testing.T) {
	w, app := newWorld(t, func(c *Config, _ *Options) { c.Limits.MaxSessions = 100 }), st.NewApp("app", epoch)
	w.observe(app.Trace(healthyTurn.Session("idle"), callCosting(1).Session("spender"), st.Span("job", st.Times(4, failingTurn)).Session("tripped"))...)
	w.observe(app.Traces(1000, func(i int) st.Node { return st.Chat(10, 1).Lasting(time.Millisecond).Session(fmt.Sprint(i)) })...)
	assert.Empty(t, w.breakerOf("idle"))
	assert.Equal(t, breaker.Closed, w.breakerOf("spender"))
	assert.Equal(t, breaker.Open, w.breakerOf("tripped"))
	assert.Len(t, w.figures(), 100)
	assert.EqualValues(t, 903, w.counts["limit/max_sessions"])
}

func TestAFloodOfTrippedSessionsLeavesRoomForNewOnes(t *testing.T) {
	w, app := newWorld(t, func(c *Config, _ *Options) { c.Limits.MaxSessions = 100 }), st.NewApp("app", epoch)
	spent := func(i int) st.Node { return callCosting(6).Session(fmt.Sprint(i)) }
	w.observe(app.Traces(200, spent)...)
	for i := range 4 {
		w.observe(app.Trace(asking(sameFailure.Session("new")), spent(1000+i))...)
	}
	assert.Equal(t, breaker.Open, w.breakerOf("new"))
}

func TestOrdinaryTrafficEvictsNoAgentTrace(t *testing.T) {
	w, app := newWorld(t, func(c *Config, _ *Options) { c.Limits.MaxTraces = 2 }), appInOneSession()
	storm := app.Trace(st.Agent("worker", st.Times(4, asking(sameLookup))))
	assert.Empty(t, w.observe(storm[:6]...))
	w.observe(app.Traces(1000, func(int) st.Node { return st.Span("GET", st.Span("SELECT")) }).Batch())
	assert.Len(t, w.observe(storm...), 1)
	assert.EqualValues(t, 6, w.counts["spans/resent"])
}

func TestResentSpansAreKnownAsLongAsTheirRows(t *testing.T) {
	for name, c := range map[string]struct {
		run   st.Node
		after time.Duration
		calls int64
	}{
		"ended":            {healthyTurn, 10*time.Minute - time.Second, 1},
		"closed":           {healthyTurn, 69 * time.Minute, 1},
		"ended, too late":  {healthyTurn, 70 * time.Minute, 2},
		"open for a while": {healthyTurn.Unfinished(), 59 * time.Minute, 1},
	} {
		w, spans := newWorld(t, nil), appInOneSession().Trace(c.run)
		w.observe(spans...)
		w.wait(min(c.after, 10*time.Minute))
		w.wait(max(0, c.after-10*time.Minute))
		w.observe(spans...)
		assert.Equal(t, c.calls, w.used.ModelCalls, name)
	}
}

func TestSpendStaysExactPastTheSizeOfATrace(t *testing.T) {
	const calls = tracetree.MaxSpans + 100
	w, spans := worldWith(t, withoutBudget), appInOneSession().Trace(st.Agent("worker", st.Times(calls, st.Chat(1, 0))).Usage(calls, 0))
	w.observe(spans.Batch(), spans.Batch())
	assert.EqualValues(t, calls, w.figures()["s"].InputTokens)
	assert.EqualValues(t, 1, w.counts["limit/trace_size"])
}

func TestLongIDsStayApartAndCanBeAskedFor(t *testing.T) {
	w, long := newWorld(t, nil), strings.Repeat("é", 1000)
	trips := w.observe(st.NewApp("app", epoch).Trace(callCosting(3).Session(long+"a"), callCosting(3).Session(long+"b"), callCosting(3).Session(long+"b"))...)
	require.Len(t, trips, 1)
	assert.LessOrEqual(t, len(trips[0].Session.ID), names.MaxID)
	assert.Equal(t, breaker.Closed, w.breakerOf(long+"a"))
	assert.Equal(t, breaker.Open, w.breakerOf(long+"b"))
	assert.Equal(t, breaker.Open, w.breakerOf(trips[0].Session.ID))
}

func TestAFloodOfServicesEvictsHealthySessionsFirst(t *testing.T) {
	for name, limit := range map[string]func(*LimitsConfig){
		"count": func(l *LimitsConfig) { l.MaxSessions = 100 },
		"bytes": func(l *LimitsConfig) { l.MaxMemoryMiB = 1 },
	} {
		w, app := newWorld(t, func(c *Config, _ *Options) { limit(&c.Limits) }), st.NewApp("app", epoch)
		w.observe(app.Trace(callCosting(1).Session("spender"), callCosting(6).Session("spent"))...)
		w.observe(st.NewApp("alone", epoch).Trace(st.Span("job", st.Times(4, failingTurn)).Session("tripped"))...)
		for i := range 1000 {
			w.observe(st.NewApp(fmt.Sprint(i), epoch).Trace(st.Chat(10, 1).Session(fmt.Sprint(i)))...)
		}
		assert.Equal(t, []breaker.State{breaker.Closed, breaker.Open, breaker.Open, ""},
			[]breaker.State{w.breakerOf("spender"), w.breakerOf("spent"), w.breakerOf("tripped"), w.breakerOf("0")}, name)
	}
}

func TestAnEvictedTraceWhoseRootNeverCameStillEndsItsTurn(t *testing.T) {
	w, app := newWorld(t, func(c *Config, _ *Options) { c.Limits.MaxTraces = 1 }), st.NewApp("shop", epoch)
	w.observe(app.Trace(st.Span("request", healthyTurn.Session("first")).Unfinished())...)
	assert.Zero(t, w.figures()["first"].turns)
	w.observe(app.Trace(healthyTurn.Session("second"))...)
	assert.Equal(t, 1, w.figures()["first"].turns)
}
