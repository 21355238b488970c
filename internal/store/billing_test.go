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
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// These tests are here, and not with the engine's, so that each can also be run across restarts.

var unmetered = st.Chat(0, 0)

// framework and sdk are two instrumentations' spans for a call, the first around the second in time only.
func framework(call st.Node) st.Node {
	return st.Span("node", call.By("framework").Lasting(1100*time.Millisecond))
}

func sdk(call st.Node) st.Node { return st.Sequence(st.Pause(20*time.Millisecond), call.By("sdk")) }

func answering(id string, call st.Node) st.Node { return call.With("gen_ai.response.id", id) }

// used is at the fallback price.
func used(calls, input, output int64) pricing.Totals {
	return pricing.Totals{ModelCalls: calls, InputTokens: input, OutputTokens: output, Cost: pricing.Nanos(input+output) * 3000}
}

func costing(usd float64, totals pricing.Totals) pricing.Totals {
	totals.Cost = pricing.FromUSD(usd)
	return totals
}

type billingCase struct {
	steps st.Node
	want  pricing.Totals
}

func isOrdinary(span ptrace.Traces) bool { return !isGenAI(span) }

func isGenAI(span ptrace.Traces) bool {
	_, ok := st.Spans{span}.At(0).Attributes().Get("gen_ai.operation.name")
	return ok
}

// requireBill sends a run in order and shuffled, with and without a restart after each span.
func requireBill(t *testing.T, cases map[string]billingCase) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			spans := st.NewApp("shop", epoch).Trace(st.Span("request", st.Agent("agent", tc.steps)).Session("s").With("team", "red"))
			for seed := range uint64(8) {
				order := slices.Clone(spans)
				if seed > 1 {
					rand.New(rand.NewPCG(seed, 1)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
				}
				if seed == 2 {
					// A restart forgets the ordinary spans that no agent span has asked for.
					order = slices.Concat(slices.DeleteFunc(order, isOrdinary), slices.DeleteFunc(slices.Clone(spans), isGenAI))
				}
				c := newCollector(t, monthlyBudget)
				for _, span := range order {
					c.observe(span, span)
					if seed == 1 || seed == 2 {
						c.restart()
					}
				}
				require.Equal(t, tc.want, figuresOf(c.Guard)["s"].Totals, "seed %d", seed)
				require.Equal(t, []pricing.Nanos{tc.want.Cost, 0}, []pricing.Nanos{spentBy(c.Guard, "red"), spentBy(c.Guard, "")}, "seed %d", seed)
			}
			c := newCollector(t, nil)
			c.observe(spans.Batch())
			require.Equal(t, tc.want, figuresOf(c.Guard)["s"].Totals, "in one batch")
		})
	}
}

func TestOneCallRecordedTwiceCountsOnce(t *testing.T) {
	call := st.Chat(1000, 100)
	requireBill(t, map[string]billingCase{
		"cousins":                   {st.Times(3, st.Parallel(framework(call), sdk(call))), used(3, 3000, 300)},
		"the SDK knows the price":   {st.Parallel(framework(call), sdk(call.Costing(0.5))), costing(0.5, used(1, 1000, 100))},
		"the framework lost usage":  {st.Parallel(framework(unmetered.Dropping(9)), sdk(call)), used(1, 1000, 100)},
		"the SDK has no usage":      {st.Parallel(framework(call), sdk(unmetered)), used(1, 1000, 100)},
		"one id, other counts":      {st.Parallel(framework(answering("r", st.Chat(7, 7))), sdk(answering("r", call))), used(1, 1000, 100)},
		"one leaves the cache out":  {st.Parallel(framework(st.Chat(200, 100)), sdk(call.With("gen_ai.usage.cache_read.input_tokens", 800))), costing(0.00114, used(1, 1000, 100))},
		"three instrumentations":    {st.Parallel(framework(call), sdk(call), call.By("third").Lasting(2*time.Second)), used(1, 1000, 100)},
		"a cousin of a nested pair": {st.Parallel(framework(call), sdk(call.Lasting(time.Millisecond).Over(call.By("third")))), used(1, 1000, 100)},
		"a refusal":                 {st.Parallel(framework(unmetered.Failing("429")), sdk(unmetered.Failing("429"))), used(1, 0, 0)},
		"equal parallel calls, each twice": {
			st.Parallel(framework(call), framework(call), framework(call), sdk(call), sdk(call), sdk(call)), used(3, 3000, 300),
		},
	})
}

func TestParallelCallsStayApart(t *testing.T) {
	call := st.Chat(1000, 100)
	requireBill(t, map[string]billingCase{
		"one instrumentation":      {st.Parallel(framework(call), framework(call)), used(2, 2000, 200)},
		"and a mock's constant id": {st.Parallel(sdk(answering("r", call)), sdk(answering("r", call))), used(2, 2000, 200)},
		"other ids":                {st.Parallel(framework(answering("a", call)), sdk(answering("b", call))), used(2, 2000, 200)},
		"other counts":             {st.Parallel(framework(call), sdk(st.Chat(1000, 99))), used(2, 2000, 199)},
		"only overlapping":         {st.Parallel(framework(call), st.Sequence(st.Pause(time.Second/2), sdk(call))), used(2, 2000, 200)},
		"one after another":        {st.Sequence(framework(answering("r", call)), sdk(answering("r", call))), used(2, 2000, 200)},
		"another model":            {st.Parallel(framework(call), sdk(unmetered.With("gen_ai.request.model", "other"))), used(2, 1000, 100)},
		"only one is seen twice":   {st.Parallel(framework(call), sdk(call), sdk(call)), used(2, 2000, 200)},
	})
}

func TestUsageOnAnUnknownSpanCountsUnlessACallIsBeneath(t *testing.T) {
	unknown := func(beneath ...st.Node) st.Node {
		return st.Span("step", beneath...).With("gen_ai.operation.name", "ponder").Usage(5000, 500)
	}
	call := st.Chat(1000, 100)
	requireBill(t, map[string]billingCase{
		"alone":                  {unknown(), used(1, 5000, 500)},
		"over calls":             {unknown(call, call), used(2, 2000, 200)},
		"over an agent":          {unknown(st.Agent("inner", call)), used(1, 1000, 100)},
		"over its like":          {unknown(unknown(), unknown()), used(2, 10_000, 1000)},
		"over a call without it": {unknown(unmetered.Prompt("Hello.")), used(1, 5000, 500)},
	})
}

func TestACallWithoutUsageIsEstimated(t *testing.T) {
	call, other := st.Chat(1000, 0), st.Chat(50_000, 0)
	crowded := func(i int) st.Node { return unmetered.Dropping(uint32(10 * (i + 1))) }
	growing := func(tokens ...int) st.Node {
		return st.Each(len(tokens), func(i int) st.Node { return st.Chat(tokens[i], 0) })
	}
	// With its JSON, this comes to 2,000 tokens.
	long := unmetered.Prompt(strings.Repeat("word ", 1600)[:8000-len(`[{"parts":[{"content":"","type":"text"}],"role":"user"}]`)])
	requireBill(t, map[string]billingCase{
		"from the last metered call":  {st.Sequence(other, call, unmetered, other), used(4, 102_000, 0)},
		"not from one that was cut":   {st.Sequence(call, other.Dropping(3), crowded(0)), used(3, 52_000, 0)},
		"not from another model":      {st.Sequence(call, other.With("gen_ai.request.model", "other"), unmetered), used(3, 52_000, 0)},
		"from the same agent":         {st.Sequence(call, other.With("gen_ai.agent.name", "helper"), unmetered), used(3, 52_000, 0)},
		"from its messages":           {long, used(1, 2000, 0)},
		"from messages that are more": {st.Sequence(call, long), used(2, 3000, 0)},
		"growing as before":           {st.Sequence(growing(100, 200, 300, 400), st.Each(2, crowded)), used(6, 1000+500+600, 0)},
		"but not by one large result": {st.Sequence(growing(100, 200, 300, 9000), st.Each(2, crowded)), used(6, 9600+9100+9200, 0)},
		"an abandoned stream":         {st.Sequence(call, unmetered.Failing("").With("error.type", "CancelledError")), used(2, 2000, 0)},
		"a refusal is free":           {st.Sequence(call, long.Failing("429")), used(2, 1000, 0)},
		"once if recorded twice":      {st.Sequence(call, long.Over(unmetered.By("sdk"))), used(2, 3000, 0)},
		"not within a metered span":   {st.Sequence(call, call.Over(long)), used(2, 2000, 0)},
		"not within a run's totals":   {st.Agent("inner", long, st.Span("step", long)).Usage(700, 0), used(2, 700, 0)},
		"unless those do not count":   {st.Agent("inner", call, unmetered).Usage(700, 0), used(2, 2000, 0)},
	})
}

func TestALongConversationIsEstimatedInItsLaterTraces(t *testing.T) {
	filled := func(call st.Node) st.Node {
		for i := range 100 {
			call = call.With(fmt.Sprint("llm.input_messages.", i), "")
		}
		return call
	}
	app, c := st.NewApp("shop", epoch), newCollector(t, nil)
	c.observe(app.Trace(filled(st.Chat(30_000, 0)).Session("known"))...)
	for _, id := range []string{"known", "new"} {
		c.observe(app.Trace(filled(unmetered).Dropping(95).Session(id))...)
	}
	assert.Equal(t, used(2, 60_000, 0), figuresOf(c.Guard)["known"].Totals)
	assert.Equal(t, used(1, 200*25, 0), figuresOf(c.Guard)["new"].Totals, "by the number of attributes")
}

func TestToolCallsQuotedByDuplicatesCountOnce(t *testing.T) {
	step := func(i int) st.Node {
		call := st.Chat(1000, 100).Quoting("read", fmt.Sprint(i/3), "text")
		return st.Parallel(framework(call), sdk(call))
	}
	c := newCollector(t, nil)
	c.observe(st.NewApp("shop", epoch).Trace(st.Agent("agent", st.Each(6, step)).Session("s"))...)
	assert.EqualValues(t, 6, figuresOf(c.Guard)["s"].Totals.ToolCalls)
	assert.Empty(t, describe(c.trips), "three equal calls are not yet a storm")
}

func TestACorrectionAfterAResetLeavesForgivenSpendAlone(t *testing.T) {
	call := func(i int) st.Node {
		return st.Chat(100+i, 10).Costing(1).Session("s").Over(st.Chat(100+i, 10).Costing(1).In("gateway").Lasting(time.Second))
	}
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", st.Chat(1, 1).Costing(6).Session("s"), st.Each(3, call)).Session("s"))
	for name, order := range map[string][]int{"gateway first": {1, 2, 3, 4, 5, 6, 7}, "app first": {2, 1, 4, 3, 6, 5, 7}} {
		c := newCollector(t, nil)
		c.observe(spans[0])
		c.Reset("", "s")
		for _, i := range order {
			c.observe(spans[i])
		}
		s, _ := c.Session("", "s")
		assert.Equal(t, pricing.FromUSD(9), s.Totals.Cost, name)
		assert.Equal(t, pricing.FromUSD(3), s.Spend, name)
	}
}

func TestARunsTotalIsNotChargedAgainAfterItsTraceWasEvicted(t *testing.T) {
	c, app := newCollector(t, func(c *guard.Config) { c.Limits.MaxTraces = 10 }), st.NewApp("app", epoch)
	spans := app.Trace(st.Agent("a", st.Chat(10, 10).Costing(3).Session("s"), st.Tool("save", "{}", "ok")).Usage(10, 10).Costing(3).Session("s"))
	c.observe(spans[0])
	c.observe(app.Traces(20, func(int) st.Node { return turn("other", 0.001) })...)
	c.observe(spans[1])
	c.restart()
	c.observe(spans[2])
	assert.Equal(t, pricing.FromUSD(3), figuresOf(c.Guard)["s"].Totals.Cost)
}

func TestRunsThatBeginAfterATraceExpiredAreCharged(t *testing.T) {
	c := newCollector(t, nil)
	hosted := st.Agent("hosted").Usage(10, 10).Costing(3).Session("s").Lasting(time.Second)
	spans := st.NewApp("app", epoch).Trace(st.Span("job", paid(0.01).Session("first"), st.Pause(2*time.Hour), hosted, hosted, hosted).Unfinished())
	c.observe(spans[0])
	c.wait(time.Minute)
	c.wait(2 * time.Hour)
	c.observe(spans[1:]...)
	assert.InDelta(t, 9, c.cost(), 1e-9)
	assert.Equal(t, query.Refuse, c.ask())
}

func TestARunsTotalCountsAfterEvictionIfItsCallsHadNoUsage(t *testing.T) {
	c, app := newCollector(t, func(c *guard.Config) { c.Limits.MaxTraces = 10 }), st.NewApp("app", epoch)
	bare := noUsage().Session("s")
	spans := app.Trace(st.Agent("a", bare).Usage(10, 10).Costing(6).Session("s"))
	c.observe(spans[0])
	c.observe(app.Traces(200, func(int) st.Node { return turn("other", 0.001) })...)
	c.observe(spans[1])
	assert.InDelta(t, 6, c.cost(), 0.1)
}

func TestACallSeenTwiceTripsTheBudgetOnce(t *testing.T) {
	call := paid(6).Session("s")
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", st.Parallel(call.By("sdk"), call.By("framework").Lasting(1010*time.Millisecond))).Session("s"))
	whole, streamed := newCollector(t, nil), newCollector(t, nil)
	whole.observe(spans.Batch())
	streamed.observe(spans...)
	assert.InDelta(t, 6, streamed.cost(), 1e-9)
	assert.Equal(t, describe(whole.trips), describe(streamed.trips))
}

func TestACallInTwoTracesCostsTheSameInAnyOrder(t *testing.T) {
	outer := st.NewApp("app", epoch).Trace(noUsage().Session("s").By("framework").Lasting(2 * time.Second))
	inner := st.NewApp("app", epoch.Add(time.Millisecond)).Trace(paid(6).Session("s").By("sdk"))
	for name, spans := range map[string]st.Spans{"sdk first": {inner[0], outer[0]}, "framework first": {outer[0], inner[0]}} {
		c := newCollector(t, nil)
		c.observe(spans...)
		assert.InDelta(t, 6, c.cost(), 1e-9, name)
	}
}

func noUsage() st.Node {
	return st.Chat(0, 0).With("gen_ai.usage.input_tokens", nil).With("gen_ai.usage.output_tokens", nil)
}

func sdkTrace(call st.Node) st.Spans {
	return st.NewApp("app", epoch.Add(10*time.Millisecond)).Trace(call.By("sdk"))
}

func TestACallInTwoTracesHidesItsRunsTotal(t *testing.T) {
	outer := st.NewApp("app", epoch).Trace(st.Agent("a", noUsage().Session("s").By("framework").Lasting(2*time.Second)).Usage(10, 10).Costing(3).Session("s"))
	inner := sdkTrace(paid(3).Session("s"))
	for name, spans := range map[string]st.Spans{"sdk first": {inner[0], outer[0], outer[1]}, "sdk between": {outer[0], inner[0], outer[1]}, "sdk last": {outer.Batch(), inner[0]}} {
		c := newCollector(t, nil)
		c.observe(spans...)
		assert.InDelta(t, 3, c.cost(), 1e-9, name)
		assert.Equal(t, query.Allow, c.ask(), name)
	}
}

func TestACallInTwoTracesKeepsItsCustomerAndCaller(t *testing.T) {
	for name, call := range map[string]st.Node{"truncated": paid(21).Dropping(9), "estimated": noUsage().Prompt("word word word")} {
		c := newCollector(t, monthlyBudget)
		run := st.Agent("a", call.Conversation("c").By("framework").Lasting(2*time.Second)).Session("s").With("team", "red")
		c.observe(st.NewApp("app", epoch).Trace(run).Batch())
		c.observe(sdkTrace(paid(21).Conversation("c"))...)
		assert.InDelta(t, 21, c.cost(), 1e-9, name)
		assert.Equal(t, pricing.FromUSD(21), spentBy(c.Guard, "red"), name)
	}
}

func TestRunsBesideForgottenCallsAreCharged(t *testing.T) {
	hosted := st.Agent("hosted").Usage(10, 10).Costing(3).Session("s")
	for _, how := range []string{"evicted", "expired"} {
		c, app := newCollector(t, func(c *guard.Config) { c.Limits.MaxTraces = 10 }), st.NewApp("app", epoch)
		first := paid(0.01).Session("first")
		if how == "evicted" {
			first = st.Agent("quick", first).Session("first")
		}
		spans := app.Trace(st.Span("job", st.Parallel(first, hosted.Lasting(2*time.Hour), hosted.Lasting(2*time.Hour))).Unfinished())
		c.observe(spans[:len(spans)-2]...)
		if how == "evicted" {
			c.observe(app.Traces(200, func(int) st.Node { return turn("other", 0.001) })...)
		} else {
			c.wait(time.Minute)
			c.wait(2 * time.Hour)
		}
		c.observe(spans[len(spans)-2:]...)
		assert.InDelta(t, 6, c.cost(), 1e-9, how)
		assert.Equal(t, query.Refuse, c.ask(), how)
	}
}

func TestARunsTotalIsNotChargedAgainLongAfterItsSubAgentEnded(t *testing.T) {
	c := newCollector(t, nil)
	spans := st.NewApp("app", epoch).Trace(st.Agent("outer", st.Agent("inner", paid(3)).Session("s"), st.Pause(15*time.Minute)).Usage(10, 10).Costing(3).Session("s"))
	c.observe(spans[:2]...)
	c.wait(time.Minute)
	c.wait(14 * time.Minute)
	c.observe(spans[2])
	assert.InDelta(t, 3, c.cost(), 1e-9)
}

func TestARunsTotalIsNotChargedAgainThroughAWrapperThatCameMeanwhile(t *testing.T) {
	c := newCollector(t, nil)
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", st.Span("step", paid(3).Session("s"))).Usage(10, 10).Costing(3).Session("s"))
	c.observe(spans[0])
	c.Finish()
	c.observe(spans[1:]...)
	assert.InDelta(t, 3, c.cost(), 1e-9)
}
