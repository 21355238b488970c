package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestACallWithoutAModelTakesItsNearestAncestors(t *testing.T) {
	const model = "gen_ai.request.model"
	unnamed := st.Span("chat").With("gen_ai.operation.name", "chat")
	call := unnamed.Usage(1000, 100)
	step := func(name string, children ...st.Node) st.Node {
		return st.Span("step", children...).With("model", name)
	}
	oneCall := func(usd float64) pricing.Totals {
		return pricing.Totals{ModelCalls: 1, InputTokens: 1000, OutputTokens: 100, Cost: pricing.FromUSD(usd)}
	}
	requireBill(t, map[string]billingCase{
		"a wrapper":              {step("gpt-4.1", st.Span("stream", call)), oneCall(0.0028)},
		"one with a budget key":  {step("gpt-4.1", call).With("team", "red"), oneCall(0.0028)},
		"the nearer of two":      {step("gpt-5", step("gpt-4.1", call)), oneCall(0.0028)},
		"an agent":               {st.Agent("coder", call).With(model, "gpt-4.1"), oneCall(0.0028)},
		"an agent with its sums": {st.Agent("coder", call).With(model, "gpt-4.1").Usage(1000, 100), oneCall(0.0028)},
		"its own model":          {step("gpt-5", call.With(model, "gpt-4.1")), oneCall(0.0028)},
		"its own cost":           {step("gpt-4.1", call.Costing(0.5)), oneCall(0.5)},
		"a local server":         {step("gpt-oss-120b", call.With("gen_ai.provider.name", "ollama")), oneCall(0)},
		"no sibling's":           {st.Sequence(step("gpt-4.1"), call), used(1, 1000, 100)},
		"an estimate": {
			step("gpt-4.1", unnamed.With("runguard.input_bytes", 4000)),
			pricing.Totals{ModelCalls: 1, InputTokens: 1000, Cost: pricing.FromUSD(0.002)},
		},
	})
}

func TestABackgroundResponseIsChargedOnceHoweverOftenItIsFetched(t *testing.T) {
	create := answering("resp_1", st.Span("chat").With("gen_ai.operation.name", "chat")).With("gen_ai.request.model", "gpt-5-pro").By("runguard").Session("s")
	fetch := create.With("runguard.refetched", true).With("runguard.usage", `{"input_tokens":20000,"output_tokens":20000}`)
	c := newCollector(t, nil)
	for i, span := range []st.Node{create.With("runguard.input_bytes", 52), fetch.Lasting(time.Minute), fetch.Lasting(2 * time.Minute)} {
		// Each app's ids start from its time.
		c.observe(st.NewApp("shop", epoch.Add(time.Duration(i))).Trace(span)...)
	}
	assert.InDelta(t, 2.70, c.cost(), 1e-9)
}

func TestARefusalSaysWhenItRestsOnAGuess(t *testing.T) {
	c, app := newCollector(t, nil), st.NewApp("shop", epoch)
	reason := func(steps ...st.Node) string {
		c.observe(app.Trace(st.Agent("agent", steps...).Session("s"))...)
		decision, summary := c.Decide(query.Query{SessionIDs: []string{"s"}})
		require.Equal(t, query.Refuse, decision)
		assert.Equal(t, summary.Cause().Reason, summary.LastTrip.Reason)
		return summary.Cause().Reason
	}
	assert.Contains(t, reason(paid(1), st.Chat(3e6, 0)), "Of that, $9.00 is a guess")
	c.Reset("", "s")
	assert.NotContains(t, reason(st.Chat(1e5, 0), paid(5)), "guess")
}

func TestAPeriodBudgetSaysSoToo(t *testing.T) {
	c := newCollector(t, monthlyBudget)
	c.observe(st.NewApp("shop", epoch).Trace(st.Chat(5e7, 0).Session("s").With("team", "red"))...)
	for balance := range c.Balances() {
		assert.Contains(t, balance.Finding().Reason, "Of that, $150.00 is a guess")
	}
	assert.Positive(t, c.team("red"))
}
