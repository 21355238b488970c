package guard

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/traces"
)

// apart returns the spans that are not late, and those that are.
func apart(spans st.Spans, late func(i int) bool) (first, rest st.Spans) {
	for i, span := range spans {
		if late(i) {
			rest = append(rest, span)
		} else {
			first = append(first, span)
		}
	}
	return first, rest
}

func TestATripIsLiftedWhenLateSpansShowThatItWasWrong(t *testing.T) {
	other, wrong := st.Tool("read", `{"page": 1}`, "text"), st.Chat(9, 9).Retrying("total")
	flatTurn := st.Agent("a", callCosting(0.01), st.Tool("ask", "", "").Over(callCosting(0.1)))
	for pattern, c := range map[string]struct {
		traces []st.Node
		late   func(i int) bool
	}{
		"repeat":    {oneRun(st.Times(2, asking(sameLookup)), asking(other), st.Times(2, asking(sameLookup))), func(i int) bool { return i == 5 }},
		"stuck":     {oneRun(st.Chat(9, 9), wrong, wrong, st.Chat(9, 9), wrong), func(i int) bool { return i == 3 || i == 5 }},
		"turn_cost": {slices.Repeat([]st.Node{flatTurn}, 12), func(i int) bool { return i < 7*4 && i%4 == 1 }},
		"session":   {[]st.Node{st.Agent("a", callCosting(3)).Costing(6)}, func(i int) bool { return i == 0 }},
	} {
		w := worldWith(t, func(c *detect.Config) { c.CostDrift.TrendRatio = 0 })
		first, late := apart(appInOneSession().Trace(c.traces...), c.late)
		require.Equal(t, blocks(pattern), tripKinds(w.observe(first...)), pattern)
		if pattern == "stuck" {
			late = late[:1] // The run's end would lift it anyway.
		}
		assert.Empty(t, w.observe(late.Batch()), pattern)
		assert.Equal(t, breaker.Closed, w.breakerOf("s"), pattern)
	}
}

func TestALateSpanThatChangesNothingLiftsNothing(t *testing.T) {
	w := newWorld(t, nil)
	first, late := apart(appInOneSession().Trace(oneRun(st.Times(5, asking(sameLookup)))...), func(i int) bool { return i == 3 })
	w.observe(slices.Concat(first, late)...)
	assert.Equal(t, breaker.Open, w.breakerOf("s"))
}

func TestACorrectedBudgetIsReportedWhenItIsReallySpent(t *testing.T) {
	w, app := newWorld(t, nil), appInOneSession()
	spans := app.Trace(st.Agent("a", callCosting(3)).Costing(6))
	w.observe(spans[1], spans[0])
	assert.Equal(t, blocks("session"), tripKinds(w.observe(app.Trace(callCosting(2))...)))
}

func TestABugInATreeCostsOneBatchOfOneTrace(t *testing.T) {
	panics := 0
	w, app := newWorld(t, func(_ *Config, o *Options) { o.OnPanic = func(any) { panics++ } }), appInOneSession()
	spans := app.Trace(st.Agent("a", st.Times(3, callCosting(1))))
	w.observe(spans[0])
	w.guard.traces.With(spans.At(0).TraceID(), func(trace *traces.Trace) { trace.Tree.Groups[0].Last = 99 })
	spans.At(1).SetEndTimestamp(spans.At(0).StartTimestamp())
	w.observe(slices.Concat(spans[1:3], app.Trace(callCosting(0.5))).Batch())
	require.Equal(t, 1, panics)
	assert.InDelta(t, 1.5, w.figures()["s"].Cost.USD(), 1e-9)

	w.observe(spans.Batch())
	assert.InDelta(t, 3.5, w.figures()["s"].Cost.USD(), 1e-9, "sent again, what was skipped counts and the rest does not")
	w.wait(time.Minute)
	w.wait(time.Hour)
	assert.Zero(t, w.guard.traces.Len())
}

func TestABugInARuleLosesNoSpend(t *testing.T) {
	rule := detect.RuleOf(detect.Budget)
	defer func(sound detect.Rule) { *rule = sound }(*rule)
	rule.Judge = func(*detect.Config, *detect.Evidence) *detect.Finding { panic("a bug") }
	w := newWorld(t, func(_ *Config, o *Options) { o.OnPanic = func(any) {} })
	w.observe(appInOneSession().Trace(st.Agent("a", st.Times(3, callCosting(1)))).Batch())
	assert.InDelta(t, 3, w.figures()["s"].Cost.USD(), 1e-9)
}

func TestForgettingSpendOrAnOrderIsTold(t *testing.T) {
	var lost []string
	w := newWorld(t, func(c *Config, o *Options) {
		c.Limits.MaxSessions, o.OnForget = 1, func(f Forgotten) { lost = append(lost, fmt.Sprint(f.Name, " ", f.Spend.USD(), f.Ordered)) }
	})
	w.observe(appInOneSession().Trace(callCosting(1))...)
	w.guard.Block("", "first", time.Hour)
	w.guard.Block("", "second", time.Hour)
	assert.Equal(t, []string{"s 1 false", "first 0 true"}, lost)
}
