package store

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// These tests are about what is only learned after a call has been charged.

func TestEitherTraceOfACallMayNameItLater(t *testing.T) {
	call := answering("r", paid(3))
	named := func(n st.Node) st.Node { return n.Session("s").With("team", "red") }
	for name, tc := range map[string]struct{ app, gateway st.Node }{
		"the app hung up first":     {named(st.Agent("a", call)), st.Span("POST", call.Lasting(5*time.Second))},
		"the gateway's request":     {st.Agent("a", call.Lasting(5*time.Second)), named(st.Span("POST", call))},
		"a sub-agent's own id goes": {st.Agent("a", call.Conversation("helper")).Conversation("s").With("team", "red"), st.Span("POST", call.Lasting(5*time.Second))},
	} {
		for i, order := range orders(slices.Concat(st.NewApp("shop", epoch).Trace(tc.app), st.NewApp("gateway", epoch).Trace(tc.gateway))) {
			c := newCollector(t, monthlyBudget)
			var ordinary st.Spans
			for _, request := range order {
				c.observe(request)
				if isOrdinary(request) {
					ordinary = append(ordinary, request)
				}
				if i%2 == 0 {
					c.wait(time.Minute)
					c.restart()
					// One that no agent span has asked for yet is not saved.
					c.observe(ordinary...)
				}
			}
			require.Equal(t, map[string]float64{"s": 3}, c.spends(), "%s, order %d", name, i)
			require.Equal(t, []float64{3, 0}, []float64{c.team("red"), c.team("")}, "%s, order %d", name, i)
		}
	}
}

func TestAJobThatARunPublishesItselfKeepsItsSession(t *testing.T) {
	caller := st.NewApp("shop", epoch).Trace(st.Agent("a", st.Span("publish").Lasting(time.Millisecond), paid(1).Lasting(time.Minute)).Session("chat"))
	caller.At(0).SetKind(ptrace.SpanKindProducer)
	for i, order := range orders(slices.Concat(caller, beneath(caller, time.Second, st.Agent("b", paid(6)).Session("job")))) {
		c := newCollector(t, nil)
		c.observe(order...)
		require.Equal(t, map[string]float64{"chat": 1, "job": 6}, c.spends(), "order %d", i)
	}
}

func TestAResetHoldsWhenUsageReplacesAnEstimate(t *testing.T) {
	estimated := noUsage().Prompt("word word word").Session("s")
	for name, node := range map[string]st.Node{
		"a span around the call": paid(6).Session("s").Over(estimated.By("sdk")),
		"the run's total":        st.Agent("a", estimated, estimated).Usage(10, 10).Costing(6).Session("s"),
	} {
		c, spans := newCollector(t, nil), st.NewApp("shop", epoch).Trace(node)
		c.observe(spans[:len(spans)-1]...)
		c.Reset("", "s")
		c.observe(spans[len(spans)-1])
		assert.InDelta(t, 6, c.cost(), 1e-9, name)
		assert.Equal(t, map[string]float64{"s": 0}, c.spends(), name)
	}

	c, spans := newCollector(t, nil), st.NewApp("shop", epoch).Trace(st.Agent("a", estimated, estimated).Usage(10, 10).Costing(6).Session("s"))
	c.observe(spans[0])
	c.Reset("", "s")
	c.observe(spans[1:]...)
	assert.Equal(t, query.Refuse, c.ask(), "a run that went on after the reset is not free")
}

func TestARunsTotalDoesNotChargeAgainWhatAResetForgave(t *testing.T) {
	// Each is estimated at $3 from the run before.
	known, estimated := paid(3).Session("other"), noUsage().Conversation("c")
	for name, tc := range map[string]struct {
		total, want float64
	}{"more than was forgiven": {7, 4}, "less": {2, 0}} {
		c, app := newCollector(t, nil), st.NewApp("shop", epoch)
		run := st.Agent("a", estimated, estimated).Usage(10, 10).Costing(tc.total).Conversation("c")
		spans := app.Trace(st.Span("job", st.Agent("first", known).Session("other"), st.Span("request", run).Session("s")))
		c.observe(spans[:3]...)
		require.Equal(t, map[string]float64{"other": 3, "c": 3}, c.spends(), name)
		c.Reset("", "c")
		c.observe(spans[3:5]...)
		assert.Equal(t, map[string]float64{"other": 3, "c": tc.want}, c.spends(), name)
		c.restart()
		c.observe(slices.Concat(spans[5:], app.Trace(paid(1).Conversation("c"), paid(1).Session("s")))...)
		assert.Equal(t, map[string]float64{"other": 3, "s": tc.want + 1, "c": 1}, c.spends(), "%s: it moves with the run, and leaves no credit", name)
	}
}

func TestAKeyTripsAgainOnceACorrectionHasTakenItsSpendBack(t *testing.T) {
	c, app := newCollector(t, monthlyBudget), st.NewApp("shop", epoch)
	app.Resource = map[string]any{"team": "red"}
	c.observe(slices.Concat(app.Trace(paid(1)), app.Trace(st.Agent("a", paid(21)).With("team", "blue")))...)
	require.InDelta(t, 1, c.team("red"), 1e-9)
	c.trips = nil
	twice := paid(21)
	c.observe(slices.Concat(app.Trace(st.Agent("a", paid(20)).Session("s")), app.Trace(twice.Over(twice)))...)
	assert.Equal(t, []string{`budget/period block in session ""`}, describe(c.trips))
}

func TestAKeyThatOnlyAlertedTripsAgainWhenItsBudgetBlocks(t *testing.T) {
	c, app := newCollector(t, func(c *guard.Config) { monthlyBudget(c); c.Budgets[0].Action = detect.Alert }), st.NewApp("shop", epoch)
	for range 3 {
		c.observe(app.Trace(paid(21).With("team", "red"))...)
		c.configure = monthlyBudget
		c.restart()
	}
	assert.Equal(t, []string{`budget/period alert in session ""`, `budget/period block in session ""`}, describe(c.trips))
}

func TestACollectorThatWasLongDownBringsNoEndedOrderBack(t *testing.T) {
	for name, end := range map[string]func(*peer){
		"a reset":         func(p *peer) { p.Reset("", "s") },
		"a shorter order": func(p *peer) { p.Exempt("", "s", time.Minute) },
	} {
		f, disk := newFleet(t, 1, nil), &memoryDisk{values: map[string][]byte{}}
		down := f.join(disk)
		f.peers[0].Block("", "s", 24*time.Hour)
		f.syncAll()
		require.NoError(t, down.saver.Save(t.Context()))
		f.peers = f.peers[:1]
		end(f.peers[0])
		f.syncAll()
		f.wait(3 * time.Hour)
		f.join(disk)
		f.syncAll()
		assert.Equal(t, all(query.Allow, 2), f.decisions("s"), name)
	}
}

func TestARunsTotalReplacesTheEstimatesOfATreeThatIsGone(t *testing.T) {
	calls := st.Times(2*tracetree.PageNodes, noUsage().Prompt("word word word").Session("s"))
	for name, steps := range map[string]st.Node{"directly": calls, "through a step": st.Span("step", calls), "through a run": st.Agent("inner", calls)} {
		c, app := newCollector(t, func(c *guard.Config) { c.Limits.MaxTraces = 10 }), st.NewApp("shop", epoch)
		spans := app.Trace(st.Agent("a", steps).Usage(10, 10).Costing(3).Session("s"))
		c.observe(spans[:2*tracetree.PageNodes].Batch())
		c.observe(app.Traces(200, func(int) st.Node { return turn("other", 0.001) })...)
		c.restart()
		c.observe(spans[2*tracetree.PageNodes:]...)
		assert.InDelta(t, 3, c.cost(), 1e-9, name)
	}
}
