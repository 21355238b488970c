package api

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spantest"
)

// tokensPerUSD is of gpt-4o's input, and of which four times as many bytes are text.
const tokensPerUSD = 400_000

func twentyADay(c *guard.Config) {
	c.Budgets = []budget.Config{{Name: "daily", By: []string{"customer.id"}, Period: budget.Day, LimitUSD: new(20.0)}}
	c.Detectors.Budget.SessionUSD = 1000
}

// plan asks about a call of acme's, whose input costs so much and whose output next to nothing.
func (r *rig) plan(session, call string, usd float64, more ...any) reply {
	r.t.Helper()
	parameters := fmt.Sprintf("?session=%s&call=%s&input_bytes=%d", session, call, int(4*tokensPerUSD*usd))
	return r.ask(parameters+fmt.Sprint(more...)+"&model=gpt-4o&max_output_tokens=1", "baggage: customer.id=acme,service.name=shop")
}

func (r *rig) decide(session, call string, usd float64, more ...any) string {
	r.t.Helper()
	decision := r.plan(session, call, usd, more...).body["decision"].(string)
	if decision == "unknown_session" {
		return "allow"
	}
	return decision
}

func made(session, call string, usd float64) spantest.Node {
	return spantest.Chat(int(tokensPerUSD*usd), 0).Session(session).With("customer.id", "acme").
		With("gen_ai.request.model", "gpt-4o").With(genai.CallIDKey, call)
}

func (r *rig) patterns() (patterns []string) {
	for i := range r.trips {
		patterns = append(patterns, r.trips[i].Pattern+"/"+string(r.trips[i].Action))
	}
	return patterns
}

func TestACallWaitsWhileOnlyHoldsAreInItsWay(t *testing.T) {
	for name, configure := range map[string]func(*guard.Config){
		"period": twentyADay, "session": func(c *guard.Config) { c.Detectors.Budget.SessionUSD = 20 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, configure)
			require.Equal(t, "allow", r.decide("s", "a", 12))
			assert.Equal(t, "allow", r.decide("s", "a", 12), "asking again holds nothing more")
			waiting := r.plan("s", "b", 12)
			assert.Equal(t, http.StatusOK, waiting.status)
			assert.Subset(t, waiting.body, map[string]any{"decision": "wait", "pattern": "busy", "retry_after_ms": 50.0, "cost_usd": 0.0})
			assert.Equal(t, "unknown_session", r.ask("?session=s", "baggage: customer.id=acme").body["decision"], "without an estimate")

			r.play(made("s", "a", 1))
			assert.Equal(t, "allow", r.decide("s", "b", 12))
			assert.InDelta(t, 1, r.get("/v1/sessions/s").body["cost_usd"], 1e-9, "a hold is no spend")
			assert.Empty(t, r.trips)
		})
	}
}

func TestACallThatCannotFitIsRefusedAndASmallerOnePasses(t *testing.T) {
	r := newRig(t, twentyADay)
	level := func() any { return r.get("/v1/budgets").body["budgets"].([]any)[0].(map[string]any)["level"] }
	for range 2 {
		assert.Equal(t, "refuse", r.decide("s", "a", 25), "with nothing spent")
	}
	r.play(made("s", "earlier", 19))
	assert.Equal(t, "near", level())
	r.plan("s", "b", 15)
	refused := r.plan("s", "c", 15)
	assert.Equal(t, http.StatusForbidden, refused.status)
	assert.Subset(t, refused.body, map[string]any{"pattern": "would_exceed", "breaker_state": "closed", "cooldown_remaining_seconds": 12 * 3600.0})
	assert.Contains(t, refused.message(), `would not fit: it is estimated at $15.00, and $1.00 is left of the $20.00 in budget "daily" for key "acme"`)
	assert.Equal(t, "spent", level())
	assert.Equal(t, map[budget.Level]int64{budget.Near: 0, budget.Spent: 1}, r.gate.Guard.CountKeys()["daily"])

	assert.Equal(t, "allow", r.decide("s", "d", 0.1))
	r.play(made("s", "d", 0.1))
	assert.Equal(t, []string{"would_exceed/alert", "period/alert", "would_exceed/alert"}, r.patterns())
	r.play(made("s", "unasked", 1))
	assert.Equal(t, "period/block", r.patterns()[3])

	_, err := r.gate.Guard.Raise("daily", "acme", 100)
	require.NoError(t, err)
	assert.Equal(t, "within", level())
	assert.Equal(t, "allow", r.decide("s", "e", 15))
}

func TestASessionThatFallsShortTripsOnceAndKeepsItsService(t *testing.T) {
	r := newRig(t, func(c *guard.Config) {
		c.Mode, c.Overrides = policy.Observe, []policy.Override{{Services: []string{"shop"}, Mode: policy.Enforce}}
	})
	for range 2 {
		assert.Equal(t, "refuse", r.decide("s", "a", 2, "&budget_usd=1"), "the app's own budget, before any span")
	}
	assert.Equal(t, []string{"would_exceed/block"}, r.patterns())
	assert.NotZero(t, r.trips[0].Parent.Trace)
	assert.Subset(t, r.get("/v1/sessions/s").body, map[string]any{"breaker_state": "closed", "service": "shop"})
	assert.Equal(t, "refuse", r.decide("s", "a", 6, "&budget_usd=100"), "which cannot be looser")
	r.play(made("s", "unasked", 6))
	assert.Equal(t, "session/block", r.patterns()[len(r.trips)-1])
}

func TestNobodyWaitsOrIsRefusedWhileObserving(t *testing.T) {
	r := newRig(t, twentyADay, func(c *guard.Config) { c.Mode = policy.Observe })
	assert.Equal(t, []string{"allow", "allow", "would_refuse"}, []string{r.decide("s", "a", 15), r.decide("s", "b", 15), r.decide("s", "c", 25)})
	assert.Equal(t, []string{"would_exceed/alert"}, r.patterns())
}

func TestAGuessHoldsAndNeverRefuses(t *testing.T) {
	for _, guess := range []string{"&model=nobody-knows-it", "&may_shrink=true"} {
		r := newRig(t, twentyADay)
		assert.Equal(t, []string{"allow", "wait"}, []string{r.decide("s", "a", 100, guess), r.decide("s", "b", 100, guess)}, guess)
	}
}

func TestEveryEndOfACallFreesItsHold(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"an error":     func(r *rig) { r.play(made("s", "a", 0).Failing("429 Too Many Requests")) },
		"never made":   func(r *rig) { r.play(spantest.Span("runguard.release").With(genai.CallIDKey, "a")) },
		"never heard":  func(r *rig) { r.wait(ledger.HoldLifetime) },
		"then refused": func(r *rig) { r.gate.Guard.Block("", "s", time.Hour); r.plan("s", "a", 15) },
	} {
		r := newRig(t, twentyADay)
		require.Equal(t, []string{"allow", "wait"}, []string{r.decide("s", "a", 15), r.decide("t", "b", 15)}, name)
		end(r)
		assert.Equal(t, "allow", r.decide("t", "b", 15), name)
	}

	r := newRig(t, twentyADay)
	r.play(made("s", "late", 1))
	assert.Equal(t, []string{"allow", "allow"}, []string{r.decide("s", "late", 15), r.decide("s", "b", 15)}, "a question that its own span overtook")
}

func TestWaitingIsFair(t *testing.T) {
	r := newRig(t, twentyADay)
	require.Equal(t, []string{"allow", "wait"}, []string{r.decide("s", "first", 10), r.decide("s", "large", 15)})
	assert.Equal(t, "wait", r.decide("s", "small", 6), "though it fits beside the first")
	r.play(made("s", "first", 0).Failing("429"))
	assert.Equal(t, []string{"wait", "allow"}, []string{r.decide("s", "small", 6), r.decide("s", "large", 15)})

	assert.Equal(t, "wait", r.decide("s", "tiny", 1))
	r.wait(3 * time.Second)
	assert.Equal(t, "allow", r.decide("s", "tiny", 1), "the one before it has stopped asking")
}

func TestASessionsOwnLineDoesNotHoldUpItsCustomer(t *testing.T) {
	r := newRig(t, twentyADay, func(c *guard.Config) { c.Detectors.Budget.SessionUSD = 5 })
	for i := range 50 {
		r.plan("fan-out", fmt.Sprint(i), 1)
	}
	assert.Equal(t, "allow", r.decide("other", "a", 4))
}

func TestParallelCallsNeverSpendPastTheLimit(t *testing.T) {
	r := newRig(t, twentyADay)
	engine, asker := r.gate.Guard, query.Query{Service: "shop", Attributes: map[string][]string{"customer.id": {"acme"}}}
	var allowed atomic.Int64
	var callers sync.WaitGroup
	start := make(chan struct{})
	for i := range 64 {
		var spans []spantest.Spans
		for n := range 20 {
			spans = append(spans, r.app.Trace(made(fmt.Sprint(i), fmt.Sprint(i, "-", n), 0.03)))
		}
		callers.Go(func() {
			<-start
			for n := range spans {
				plan := ledger.Plan{ID: uint64(genai.DigestCallID(fmt.Sprint(i, "-", n))), Model: "gpt-4o", InputBytes: 4 * tokensPerUSD * 0.03, MaxOutput: 1}
				answer := query.Answer{Decision: query.Wait}
				for answer.Decision == query.Wait {
					answer, _ = engine.Admit(asker, &query.Call{Plan: plan})
				}
				if answer.Decision != query.Refuse {
					allowed.Add(1)
					engine.Observe(spans[n].Batch(), guard.Source{Gate: true})
				}
			}
		})
	}
	close(start)
	callers.Wait()
	assert.EqualValues(t, 666, allowed.Load())
}

func TestTheModelCanBeToldThatItsMoneyIsNearlyGone(t *testing.T) {
	for name, configure := range map[string]func(*guard.Config){
		"period": func(c *guard.Config) { c.Budgets[0].WarnModel = true },
		"session": func(c *guard.Config) {
			c.Detectors.Budget = detect.BudgetConfig{Action: detect.Block, SessionUSD: 20, WarnModel: true}
		},
	} {
		r := newRig(t, twentyADay, configure)
		r.play(made("s", "a", 15))
		assert.Nil(t, r.ask("?session=s").body["warning"], name)
		r.play(made("s", "b", 1))
		warning := r.ask("?session=s").body["warning"]
		require.NotNil(t, warning, name)
		assert.Subset(t, warning, map[string]any{"detector": "budget", "pattern": "nearly_spent", "message": lowMessage}, name)
		r.play(made("s", "c", 1))
		assert.Equal(t, warning, r.plan("s", "d", 1).body["warning"], "its id tells a client that it is no news")
	}
	r := newRig(t, twentyADay)
	r.play(made("s", "a", 19))
	assert.Nil(t, r.plan("s", "b", 0.1).body["warning"], "by default")
}

func TestAnExemptionPassesPeriodBudgetsOnlyIfItSaysSo(t *testing.T) {
	r := newRig(t, twentyADay)
	r.play(made("s", "a", 19))
	r.act("s/exempt", `{"duration": "1h"}`)
	assert.Equal(t, "would_exceed", r.plan("s", "b", 2).body["pattern"])
	r.play(made("s", "c", 2))
	assert.Equal(t, "period", r.ask("?session=s").body["pattern"])

	assert.Equal(t, true, r.act("s/exempt", `{"duration": "1h", "past_budgets": true}`).body["past_budgets"])
	assert.Equal(t, "allow", r.decide("s", "d", 2))
	assert.Equal(t, http.StatusBadRequest, r.act("s/block", `{"duration": "1h", "past_budgets": true}`).status)
}

func TestNumbersThatCannotBeReadAreNotGiven(t *testing.T) {
	r := newRig(t, twentyADay)
	for i, number := range []string{"-5", "NaN", "1e400", "x", ""} {
		answer := r.ask(fmt.Sprintf("?session=s&call=%d&model=gpt-4o&input_bytes=%s&max_output_tokens=%[2]s&budget_usd=%[2]s", i, number))
		assert.Equal(t, "unknown_session", answer.body["decision"], number)
	}
}
