package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/state"
)

func monthlyBudget(c *guard.Config) {
	c.Detectors.Budget.SessionUSD = 1000
	c.Budgets = []budget.Config{{Name: "monthly", By: []string{"team"}, Period: budget.Month, LimitUSD: new(20.0)}}
}

func spentBy(engine *guard.Guard, team string) (spent pricing.Nanos) {
	for balance := range engine.Balances() {
		if balance.Key == team {
			spent += balance.Totals.Cost
		}
	}
	return spent
}

func pastPatterns(engine *guard.Guard) (patterns []string) {
	for _, trip := range engine.History() {
		patterns = append(patterns, fmt.Sprint(trip.Pattern, " ", trip.Action))
	}
	return patterns
}

func TestSpendFollowsALateAttributeAcrossARestart(t *testing.T) {
	c := newCollector(t, monthlyBudget)
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", st.Chat(1, 1).Costing(21)).With("team", "red"))
	c.observe(spans[0])
	c.restart()
	assert.Equal(t, pricing.FromUSD(21), spentBy(c.Guard, ""))
	c.observe(spans...)
	c.Remember(c.trips)
	c.restart()
	assert.Equal(t, []pricing.Nanos{0, pricing.FromUSD(21)}, []pricing.Nanos{spentBy(c.Guard, ""), spentBy(c.Guard, "red")})
	assert.Equal(t, []string{"period block"}, pastPatterns(c.Guard))

	_, err := c.Raise("monthly", "red", 30)
	require.NoError(t, err)
	c.restart()
	decision, _ := c.Decide(query.Query{Attributes: map[string][]string{"team": {"red"}}})
	assert.Equal(t, query.UnknownSession, decision)
}

func TestEveryCollectorKnowsASpentKeyItsSessionsAndItsOneTrip(t *testing.T) {
	f, app := newFleet(t, 2, monthlyBudget), st.NewApp("app", epoch)
	for i := range 2 {
		f.peers[i].observe(app.Trace(st.Chat(1, 1).Costing(11).With("team", "red").Session(fmt.Sprint(i)))...)
	}
	f.syncAll()
	f.peers[0].observe(app.Trace(st.Chat(1, 1).Costing(1).With("team", "red").Session("late"))...)
	f.syncAll()
	f.join(nil)
	f.syncAll()
	for _, p := range f.peers {
		assert.Equal(t, pricing.FromUSD(23), spentBy(p.Guard, "red"))
		assert.Equal(t, []string{"period block"}, pastPatterns(p.Guard))
	}
	assert.Equal(t, all(query.Refuse, 3), f.decisions("late"))
}

// One collector lives on and is often idle while its part is folded. The server fails now and then.
func TestSpendIsExactThroughAnyNumberOfRestarts(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector, and has no goroutines")
	}
	for seed := range uint64(3) {
		rng, app := rand.New(rand.NewPCG(seed, 3)), st.NewApp("app", epoch)
		f, calls := newFleet(t, 3, monthlyBudget), 0
		call := func(p *peer) {
			p.observe(app.Trace(st.Chat(1, 1).Costing(0.01).With("team", "red").Session("s"))...)
			calls++
		}
		for i := range 6 * state.MaxParts {
			f.server.fails = func() bool { return rng.IntN(10) == 0 }
			f.peers = f.peers[:2]
			call(f.join(nil))
			for range 3 {
				f.round()
				if rng.IntN(60) == 0 || i == 0 {
					call(f.peers[rng.IntN(2)])
				}
			}
			f.server.fails = nil
			f.now = f.now.Add(time.Millisecond)
			f.syncAll()
		}
		want := pricing.FromUSD(0.01) * pricing.Nanos(calls)
		for _, p := range f.peers {
			require.Equal(t, want, spentBy(p.Guard, "red"), "seed %d", seed)
		}
		require.Equal(t, want, f.figures()["s"].Totals.Cost, "seed %d", seed)
	}
}

func TestACallFromLongAgoDoesNotKeepCollectorsTalking(t *testing.T) {
	f := newFleet(t, 2, monthlyBudget)
	f.deal(st.NewApp("app", epoch.AddDate(-3, 0, 0)).Trace(st.Chat(1, 1).Costing(1).With("team", "red")))
	f.wait(time.Hour)
	assert.Zero(t, spentBy(f.peers[0].Guard, "red"))
}

func TestSpendUnderAnEarlierPeriodOrZoneIsOnlyReported(t *testing.T) {
	for name, change := range map[string]func(*budget.Config){
		"period": func(b *budget.Config) { b.Period = budget.Day },
		"zone":   func(b *budget.Config) { b.Timezone = "Asia/Tokyo" },
	} {
		c := newCollector(t, monthlyBudget)
		c.observe(st.NewApp("app", epoch).Trace(st.Chat(1, 1).Costing(21).With("team", "red"))...)
		c.configure = func(config *guard.Config) { monthlyBudget(config); change(&config.Budgets[0]) }
		c.restart()
		decision, _ := c.Decide(query.Query{Attributes: map[string][]string{"team": {"red"}}})
		assert.Equal(t, query.UnknownSession, decision, name)
		assert.Zero(t, c.CountKeys()["monthly"][budget.Spent], name)
		assert.Equal(t, pricing.FromUSD(21), spentBy(c.Guard, "red"), name)
	}
}

func TestANewCollectorForgetsTheOldestTripsFirst(t *testing.T) {
	f, reported := newFleet(t, 1, func(c *guard.Config) { c.Limits.MaxMemoryMiB = 1 }), int64(0)
	report := func(trips int) {
		for range trips {
			reported++
			f.peers[0].Remember([]guard.Trip{{Finding: detect.Finding{Detector: detect.Budget, Time: reported}}})
			f.syncAll()
		}
	}
	report(200)
	joined := f.join(nil)
	f.syncAll()
	report(10)
	var kept []int64
	for _, trip := range joined.History() {
		kept = append(kept, trip.Time)
	}
	require.Greater(t, len(kept), 10)
	assert.Equal(t, reported+1-int64(len(kept)), slices.Min(kept), "the latest, without a gap")
}

func teamsAndModels(c *guard.Config) {
	monthlyBudget(c)
	c.Budgets = append(c.Budgets, budget.Config{Name: "models", By: []string{"gen_ai.request.model"}, Period: budget.Day})
}

func TestAnotherBudgetsKeyDoesNotFreeASessionInMidTurn(t *testing.T) {
	c, app := newCollector(t, teamsAndModels), st.NewApp("app", epoch)
	run := func(team string) st.Spans {
		return app.Trace(st.Agent("a", paid(1).Session("s").With("gen_ai.request.model", "gpt-4o")).Session("s").With("team", team))
	}
	c.observe(run("red")...)
	next := run("blue")
	c.observe(next[0])
	c.observe(app.Trace(turn("other", 20).With("team", "red"))...)
	c.restart()
	assert.Equal(t, query.Refuse, c.ask())
	c.observe(next[1])
	assert.Equal(t, query.Allow, c.ask(), "the root has named another team")
}

func TestALaterResourceKeyReplacesAnEarlierSpanKey(t *testing.T) {
	for spent, want := range map[string]query.Decision{"red": query.Allow, "blue": query.Refuse} {
		c, app := newCollector(t, teamsAndModels), st.NewApp("app", epoch)
		c.observe(app.Trace(turn("other", 20).With("team", spent))...)
		app.Resource = map[string]any{"team": "blue"}
		c.observe(app.Trace(turn("s", 1).With("team", "red"))...)
		c.observe(app.Trace(turn("s", 1), turn("s", 1))...)
		assert.Equal(t, want, c.ask(), "%s is spent, and s last spent for blue", spent)
	}
}

func TestASessionIsNotRefusedForAKeyItNeverSpentUnder(t *testing.T) {
	c, app := newCollector(t, func(c *guard.Config) {
		monthlyBudget(c)
		c.Budgets[0].By = []string{"team", "feature"}
	}), st.NewApp("app", epoch)
	c.observe(app.Trace(turn("other", 20).With("team", "blue").With("feature", "search"))...)
	c.observe(app.Trace(turn("s", 1).With("team", "red").With("feature", "search"))...)
	c.observe(app.Trace(turn("s", 1).With("team", "blue"))...)
	assert.Equal(t, query.Allow, c.ask())
}

func TestKeysOfEarlierCallsMoveWithThem(t *testing.T) {
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", paid(21).With("team", "red"), paid(0.01)).Session("s"))
	whole, streamed := newCollector(t, teamsAndModels), newCollector(t, teamsAndModels)
	whole.observe(spans.Batch())
	streamed.observe(spans...)
	assert.Equal(t, query.Refuse, whole.ask(), "one batch")
	assert.Equal(t, query.Refuse, streamed.ask(), "streamed")
}

func TestACallInAnotherServiceDoesNotFreeASession(t *testing.T) {
	for _, by := range [][]string{{"team"}, nil} {
		c, app := newCollector(t, func(c *guard.Config) {
			monthlyBudget(c)
			c.Budgets[0].Services, c.Budgets[0].By = []string{"worker"}, by
		}), st.NewApp("front", epoch)
		c.observe(app.Trace(st.Agent("a", st.Agent("b", paid(21)).In("worker"), paid(0.01)).Session("s").With("team", "red"))...)
		assert.Equal(t, query.Refuse, c.ask(), "by %v", by)
	}
}

func TestAnExemptSessionIsLetThroughInMidTurn(t *testing.T) {
	for name, running := range map[string]st.Node{
		"period": paid(21).With("team", "red"),
		"storm":  st.Times(5, st.Chat(1, 1).AsksForTool(), st.Tool("find", `{"order": 7}`, "none")),
	} {
		c := newCollector(t, monthlyBudget)
		c.ExemptPastBudgets("", "s", time.Hour)
		spans := st.NewApp("app", epoch).Trace(st.Agent("a", running).Session("s"))
		c.observe(spans[:len(spans)-1]...)
		q := query.Query{SessionIDs: []string{"s"}, Trace: detect.TraceID(spans.At(0).TraceID())}
		decision, _ := c.Decide(q)
		assert.Equal(t, query.Allow, decision, "%s, before the root", name)
		c.Exempt("", "s", time.Hour)
		decision, _ = c.Decide(q)
		assert.Equal(t, name == "period", decision == query.Refuse, "%s, exempt from its own breaker alone", name)
		c.ExemptPastBudgets("", "s", time.Hour)
		c.observe(spans[len(spans)-1])
		decision, _ = c.Decide(q)
		assert.Equal(t, query.Allow, decision, "%s, after the root", name)
	}
}

func TestAnOrdinaryRootNamesCallsPastAMissingSpan(t *testing.T) {
	for name, root := range map[string]func(string, ...st.Node) st.Node{"agent": st.Agent, "http": st.Span} {
		c := newCollector(t, monthlyBudget)
		spans := st.NewApp("app", epoch).Trace(root("root", st.Span("proxy", st.Agent("a", paid(21)))).Session("s").With("team", "red"))
		c.observe(spans[0], spans[1], spans[3])
		assert.InDelta(t, 21, spentBy(c.Guard, "red").USD(), 1e-9, name)
		assert.Equal(t, query.Refuse, c.ask(), name)
	}
}

func TestCallsWithoutAKeyInManyServicesFreeNobody(t *testing.T) {
	c, app := newCollector(t, monthlyBudget), st.NewApp("app", epoch)
	c.observe(app.Trace(turn("s", 21).With("team", "red"))...)
	c.observe(app.Traces(8, func(i int) st.Node { return paid(0.01).Session("s").In(fmt.Sprint("helper", i)) })...)
	assert.Equal(t, query.Refuse, c.ask())
}
