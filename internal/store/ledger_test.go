package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// spends returns what each session has spent since its last reset, if it has cost anything.
func (c *collector) spends() map[string]float64 {
	all := map[string]float64{}
	for s := range c.Sessions() {
		if s.Totals.Cost != 0 {
			all[s.ID] = s.Spend.USD()
		}
	}
	return all
}

func (c *collector) team(name string) float64 { return spentBy(c.Guard, name).USD() }

func orders(spans st.Spans) (all []st.Spans) {
	all = append(all, spans, st.Spans{spans.Batch()})
	for seed := range uint64(10) {
		order := slices.Clone(spans)
		rand.New(rand.NewPCG(seed, 3)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		all = append(all, order)
	}
	return all
}

// beneath plays a node later, in the trace of a span and as its child.
func beneath(parent st.Spans, after time.Duration, node st.Node) st.Spans {
	above := parent.At(0)
	spans := st.NewApp("worker", above.EndTimestamp().AsTime().Add(after)).Trace(node)
	for i := range spans {
		spans.At(i).SetTraceID(above.TraceID())
	}
	spans.At(len(spans) - 1).SetParentSpanID(above.SpanID())
	return spans
}

func TestAJobKeepsItsSessionAndASubAgentDoesNot(t *testing.T) {
	caller := st.NewApp("shop", epoch).Trace(st.Agent("a", st.Tool("enqueue", "{}", "queued"), paid(1).Session("chat").Lasting(5*time.Second)).Session("chat").With("team", "red"))
	job, own := paid(3).Session("job"), map[string]float64{"chat": 1, "job": 6}
	for name, tc := range map[string]struct {
		after time.Duration
		node  st.Node
		want  map[string]float64
	}{
		"after its caller":        {time.Minute, st.Agent("b", job, job).Session("job"), own},
		"while its caller runs":   {time.Second, st.Agent("b", job, job).Session("job"), own},
		"named on its run alone":  {time.Minute, st.Agent("b", paid(3), paid(3)).Session("job"), own},
		"named by its consumer":   {time.Minute, st.Span("process", st.Agent("b", paid(3), paid(3))).Session("job"), own},
		"bare calls":              {time.Minute, st.Span("process", job, job), own},
		"with its own sub-agent":  {time.Minute, st.Agent("b", job, st.Tool("ask", "", "").Over(st.Agent("c", paid(3)).Session("inner"))).Session("job"), own},
		"with a conversation id":  {time.Minute, st.Agent("b", paid(6).Conversation("made up")).Conversation("made up"), map[string]float64{"chat": 7}},
		"while its parent waited": {-5 * time.Millisecond, st.Agent("b", job, job).Session("job"), map[string]float64{"chat": 7}},
	} {
		for i, order := range orders(slices.Concat(caller, beneath(caller, tc.after, tc.node))) {
			c := newCollector(t, monthlyBudget)
			c.observe(order...)
			c.restart()
			require.Equal(t, tc.want, c.spends(), "%s, order %d", name, i)
			require.InDelta(t, 7, c.team("red"), 1e-9, "%s, order %d: the customer pays either way", name, i)
		}
	}
}

func TestAJobIsRefusedWhileItRuns(t *testing.T) {
	c := newCollector(t, nil)
	caller := st.NewApp("shop", epoch).Trace(st.Agent("a", st.Tool("enqueue", "{}", "queued")).Session("chat"))
	c.observe(slices.Concat(caller, beneath(caller, time.Minute, st.Agent("b", st.Times(6, paid(1).Session("s"))).Session("s"))[:6])...)
	decision, _ := c.Decide(query.Query{SessionIDs: []string{"chat"}})
	assert.Equal(t, []query.Decision{query.Refuse, query.Allow}, []query.Decision{c.ask(), decision})
}

func TestALateRootGetsAllOfTheSpend(t *testing.T) {
	spans := st.NewApp("shop", epoch).Trace(st.Span("job", st.Agent("a", paid(3)), st.Agent("a", paid(3))).Session("s").With("team", "red"))
	for name, meanwhile := range map[string]func(*collector){
		"a long step":  func(c *collector) { c.wait(time.Minute); c.wait(15 * time.Minute) },
		"a longer one": func(c *collector) { c.wait(time.Minute); c.wait(time.Hour); c.wait(30 * time.Minute) },
		"eviction": func(c *collector) {
			c.observe(st.NewApp("shop", epoch.Add(time.Second)).Traces(50, func(int) st.Node { return st.Chat(0, 0).Session("other") })...)
		},
	} {
		c := newCollector(t, func(c *guard.Config) { monthlyBudget(c); c.Limits.MaxTraces = 10 })
		c.observe(spans[:2]...)
		meanwhile(c)
		c.restart()
		c.observe(spans[2:]...)
		assert.Equal(t, map[string]float64{"s": 6}, c.spends(), name)
		assert.Equal(t, []float64{6, 0}, []float64{c.team("red"), c.team("")}, name)
	}
}

func TestARootNamesAnyNumberOfRuns(t *testing.T) {
	runs := 25_000
	if testing.Short() {
		runs = 3000
	}
	for name, run := range map[string]func(int) st.Node{
		"unnamed": func(int) st.Node { return st.Agent("a", paid(0.01)).Usage(10, 10).Costing(0.01) },
		"each a conversation": func(i int) st.Node {
			return st.Agent("a", paid(0.01)).Conversation(fmt.Sprint(i % 500))
		},
	} {
		c := newCollector(t, monthlyBudget)
		spans := st.NewApp("shop", epoch).Trace(st.Span("job", st.Each(runs, func(i int) st.Node { return st.Parallel(run(i).Lasting(0)) })).Session("s").With("team", "red"))
		c.now = spans.At(len(spans) - 1).EndTimestamp().AsTime()
		for chunk := range slices.Chunk(spans[:len(spans)-1], 1000) {
			c.observe(chunk.Batch())
		}
		c.restart()
		c.observe(spans[len(spans)-1])
		assert.Equal(t, map[string]float64{"s": float64(runs) / 100}, c.spends(), name)
		assert.Equal(t, []float64{float64(runs) / 100, 0}, []float64{c.team("red"), c.team("")}, name)
	}
}

// gatewayCopy returns a call's span as a gateway that starts its own trace reports it.
func gatewayCopy(call st.Spans, node st.Node) st.Spans {
	spans := st.NewApp("gateway", call.At(0).StartTimestamp().AsTime()).Trace(node)
	spans.At(0).SetStartTimestamp(call.At(0).StartTimestamp())
	spans.At(0).SetEndTimestamp(call.At(0).EndTimestamp())
	return spans
}

func TestAGatewaysOwnTraceCountsOnce(t *testing.T) {
	call := answering("r", paid(3))
	for name, tc := range map[string]struct{ run, gateway st.Node }{
		"both name the session":     {st.Agent("a", call.Session("s")).Session("s").With("team", "red"), call.Session("s")},
		"only the run names it":     {st.Agent("a", call).Session("s").With("team", "red"), call},
		"only the gateway names it": {st.Agent("a", call), call.Session("s").With("team", "red")},
		"the better key wins":       {st.Agent("a", call).Session("s"), call.Conversation("c").With("team", "red")},
		"only the gateway has usage": {
			st.Agent("a", answering("r", noUsage())).Usage(10, 10).Costing(3).Session("s").With("team", "red"), call,
		},
	} {
		app := st.NewApp("shop", epoch).Trace(tc.run)
		for i, order := range orders(slices.Concat(app, gatewayCopy(app, tc.gateway))) {
			c := newCollector(t, monthlyBudget)
			for _, request := range order {
				c.observe(request, request)
				if i%2 == 0 {
					c.restart()
				}
			}
			require.Equal(t, map[string]float64{"s": 3}, c.spends(), "%s, order %d", name, i)
			require.Equal(t, []float64{3, 0}, []float64{c.team("red"), c.team("")}, "%s, order %d", name, i)
		}
	}
}

func TestACachesHitsAreCallsOfTheirOwn(t *testing.T) {
	call, c := answering("r", paid(1)).Session("s"), newCollector(t, nil)
	app := st.NewApp("shop", epoch).Trace(st.Agent("a", call, call, st.Parallel(call, call)))
	c.observe(app...)
	for i := range 4 {
		copied := gatewayCopy(app[i:], call)
		copied.At(0).SetTraceID(pcommon.TraceID{byte(i + 1)})
		c.observe(copied...)
	}
	assert.Equal(t, map[string]float64{"s": 4}, c.spends())
}

// skewed moves the spans of the service "gateway" as its wrong clock would.
func skewed(spans st.Spans, by time.Duration) st.Spans {
	for i, request := range spans {
		if span := spans.At(i); see(request).service == "gateway" {
			span.SetStartTimestamp(pcommon.NewTimestampFromTime(span.StartTimestamp().AsTime().Add(by)))
			span.SetEndTimestamp(pcommon.NewTimestampFromTime(span.EndTimestamp().AsTime().Add(by)))
		}
	}
	return spans
}

func TestAGatewayWithAWrongClockCountsOnce(t *testing.T) {
	call := answering("r", paid(1))
	run := func(steps ...st.Node) st.Node { return st.Agent("a", steps...).Session("s") }
	passed, hit := call.In("gateway").Lasting(900*time.Millisecond), call.Lasting(20*time.Millisecond)
	for name, tc := range map[string]struct {
		app, gateway st.Node
		want         map[string]float64
	}{
		"in a trace of its own":  {run(call), passed, map[string]float64{"s": 1}},
		"beneath the app's span": {run(call.Over(passed)), st.Sequence(), map[string]float64{"s": 1}},
		"beside it":              {run(st.Parallel(call, st.Span("POST", passed))), st.Sequence(), map[string]float64{"s": 1}},
		"with a cache's hits":    {run(call, hit, hit), passed, map[string]float64{"s": 3}},
		"with hits beneath":      {run(st.Times(3, hit.Over(hit.In("gateway")))), st.Sequence(), map[string]float64{"s": 3}},
		"another caller's hit":   {run(call), hit.Session("other"), map[string]float64{"s": 1, "other": 1}},
		"two callers' hits":      {run(hit), hit.Session("other"), map[string]float64{"s": 1, "other": 1}},
		"a short id by chance":   {run(call), passed.Usage(10, 11).Session("other"), map[string]float64{"s": 1, "other": 1}},
	} {
		for _, skew := range []time.Duration{-4 * time.Minute, -5 * time.Second, 5 * time.Second, 4 * time.Minute} {
			spans := skewed(slices.Concat(st.NewApp("shop", epoch).Trace(tc.app), st.NewApp("gateway", epoch).Trace(tc.gateway)), skew)
			for i, order := range orders(spans) {
				c := newCollector(t, nil)
				c.observe(order...)
				assert.Equal(t, tc.want, c.spends(), "%s, off by %v, order %d", name, skew, i)
			}
		}
	}
}

func TestAGatewayWithAWrongClockMakesNoLoopAndHidesNone(t *testing.T) {
	warned := `no_progress/text warn in session "s"`
	for _, skew := range []time.Duration{-30 * time.Second, 0, 30 * time.Second, time.Hour} {
		for _, loops := range []bool{false, true} {
			c := newCollector(t, nil)
			for _, request := range skewed(st.NewApp("shop", epoch).Trace(st.Agent("a", st.Each(16, func(i int) st.Node {
				topic := strings.Repeat("ab", 1+i)
				if loops {
					topic = "ab"
				}
				call := answering(fmt.Sprint(i), paid(0.01)).Prompt("Describe " + topic).Saying(topic).Session("s")
				return call.Lasting(20 * time.Millisecond).Over(call.In("gateway"))
			}))), skew) {
				c.trips = append(c.trips, c.Observe(request, guard.Source{})...)
			}
			assert.Equal(t, loops, slices.Contains(describe(c.trips), warned), "off by %v, loops: %v", skew, loops)
		}
	}
}

func TestALateExportCountsOnce(t *testing.T) {
	call := answering("r", paid(3)).Session("s")
	posted := st.NewApp("shop", epoch).Trace(st.Agent("a", call, st.Tool("read", "{}", "text")).Session("s"))
	for name, exported := range map[string]st.Spans{
		"the same spans": posted, "the gateway's": gatewayCopy(posted, call), "one beneath it": beneath(posted, -time.Second, paid(3)),
	} {
		c := newCollector(t, nil)
		c.observe(posted...)
		c.wait(time.Minute)
		c.wait(15 * time.Minute)
		c.restart()
		c.observe(exported...)
		assert.Equal(t, figures{"shop", pricing.Totals{Cost: pricing.FromUSD(3), InputTokens: 10, OutputTokens: 10, ModelCalls: 1, ToolCalls: 1}, 1, "closed"},
			figuresOf(c.Guard)["s"], name)
	}
}

func TestAResetHoldsForEverySpanOfACall(t *testing.T) {
	call := answering("r", paid(6)).Session("s")
	single := st.NewApp("shop", epoch).Trace(call.By("sdk"))
	pair := st.NewApp("shop", epoch).Trace(st.Parallel(framework(call), sdk(call)))
	run := st.NewApp("shop", epoch).Trace(st.Agent("a", st.Span("step", paid(2)), paid(4)).Usage(20, 20).Costing(6).Session("s"))
	for name, tc := range map[string]struct{ before, after st.Spans }{
		"one beneath it":     {single, beneath(single, -time.Second, call)},
		"through a wrapper":  {single, beneath(single, -time.Second, st.Span("POST", call))},
		"a gateway's trace":  {single, gatewayCopy(single, call)},
		"a longer sibling":   {pair[:1], pair[1:]},
		"a shorter sibling":  {pair[1:], pair[:1]},
		"the calls of a run": {run[3:], run[:3]},
	} {
		for _, restarts := range []bool{false, true} {
			c := newCollector(t, nil)
			c.observe(tc.before...)
			c.Reset("", "s")
			for _, request := range tc.after {
				if restarts {
					c.restart()
				}
				c.observe(request)
			}
			require.Equal(t, map[string]float64{"s": 0}, c.spends(), name)
			c.observe(st.NewApp("shop", epoch.Add(time.Minute)).Trace(paid(1).Session("s"))...)
			require.Equal(t, map[string]float64{"s": 1}, c.spends(), "%s: and it leaves no credit", name)
		}
	}
}

func TestOnlyWhatAResetForgaveMovesAsForgiven(t *testing.T) {
	c, app := newCollector(t, nil), st.NewApp("shop", epoch)
	helper := func(usd float64) st.Node { return paid(usd).Conversation("helper") }
	moving := app.Trace(st.Agent("a", helper(6), helper(1)).Session("s"))
	c.observe(slices.Concat(moving[:1], app.Trace(helper(2)))...)
	c.Reset("", "helper")
	c.observe(slices.Concat(moving[1:], app.Trace(helper(10)))...)
	assert.Equal(t, map[string]float64{"helper": 10, "s": 1}, c.spends())
}

func TestARowTakesNothingFromARecordThatHasForgottenIt(t *testing.T) {
	c, app := newCollector(t, func(c *guard.Config) { c.Session.IdleTimeout = time.Minute }), st.NewApp("shop", epoch)
	moving := app.Trace(st.Agent("a", paid(3).Conversation("helper")).Session("s").With("team", "red"))
	c.observe(moving[0])
	c.wait(2 * time.Minute)
	c.configure = func(c *guard.Config) { monthlyBudget(c); c.Session.IdleTimeout = time.Minute }
	c.restart()
	c.observe(app.Trace(paid(4).Conversation("helper"))...)
	c.observe(moving[1])
	assert.Equal(t, map[string]float64{"helper": 4, "s": 3}, c.spends())
	assert.Equal(t, []float64{3, 4}, []float64{c.team("red"), c.team("")}, "the budget is newer than the call")
}

func TestARunsTotalCountsInATraceThatWasFull(t *testing.T) {
	c := newCollector(t, nil)
	filler := st.Times(tracetree.MaxSpans, st.Tool("a", "", "").Lasting(time.Millisecond))
	c.observe(st.NewApp("shop", epoch).Trace(st.Span("job", filler, st.Agent("hosted").Usage(10, 10).Costing(3)).Session("s")).Batch())
	assert.Equal(t, map[string]float64{"s": 3}, c.spends())
}

func TestAClockThatIsAheadIsDatedByArrival(t *testing.T) {
	c := newCollector(t, monthlyBudget)
	ahead := st.NewApp("shop", epoch.AddDate(0, 2, 0))
	for _, request := range ahead.Trace(st.Agent("a", paid(1), st.Tool("read", "{}", "text")).Session("s").With("team", "red")) {
		c.Observe(request, guard.Source{})
	}
	balances := slices.Collect(c.Balances())
	require.Len(t, balances, 1)
	assert.True(t, balances[0].Has(epoch.UnixNano()))

	c.wait(time.Minute)
	search := st.Sequence(paid(0.01).AsksForTool(), st.Tool("search", `{"q": "a"}`, "Nothing was found for that."))
	c.observe(st.NewApp("shop", c.now).Trace(st.Agent("a", st.Times(4, search)).Session("s"))...)
	assert.Equal(t, query.Refuse, c.ask(), "a later loop is not hidden")
}
