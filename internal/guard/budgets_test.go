package guard

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/records"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func worldWithBudget(t *testing.T, change func(*Config, *budget.Config)) (*world, *st.App) {
	return newWorld(t, func(c *Config, _ *Options) {
		c.Detectors.Budget.Action = detect.Ignore
		c.Budgets = []budget.Config{{Name: "daily", By: []string{"customer"}, Period: budget.Day, LimitUSD: new(20.0)}}
		if change != nil {
			change(c, &c.Budgets[0])
		}
	}), st.NewApp("shop", epoch)
}

func billed(customer string, usd float64) st.Node {
	return st.Agent("a", st.Chat(1, 1).Costing(usd)).With("customer", customer)
}

func (w *world) refuses(customer string) bool {
	decision, _ := w.guard.Decide(query.Query{Service: "shop", Attributes: map[string][]string{"customer": {customer}}})
	return decision == query.Refuse
}

func (w *world) balances() map[string]float64 {
	all := map[string]float64{}
	for balance := range w.guard.Balances() {
		all[time.Unix(0, balance.Start).UTC().Format("01-02 ")+balance.Key] = balance.Totals.Cost.USD()
	}
	return all
}

func TestAKeyAlertsOnceNearItsLimitAndIsRefusedUntilThePeriodEnds(t *testing.T) {
	w, app := worldWithBudget(t, nil)
	var kinds []string
	for i := range 8 {
		assert.Equal(t, i >= 7, w.refuses("acme"))
		kinds = append(kinds, tripKinds(w.observe(app.Trace(billed("acme", 3).Session("s"))...))...)
	}
	assert.Equal(t, []string{"period alert", "period block"}, kinds)
	assert.Equal(t, map[budget.Level]int64{budget.Near: 0, budget.Spent: 1}, w.guard.CountKeys()["daily"])
	assert.False(t, w.refuses("other"))
	decision, summary := w.guard.Decide(query.Query{SessionIDs: []string{"s"}})
	assert.Equal(t, []any{query.Refuse, "period", 12 * time.Hour}, []any{decision, summary.Cause().Pattern, summary.Remaining})
	assert.EqualValues(t, "closed", w.breakerOf("s"))

	w.wait(12 * time.Hour)
	assert.False(t, w.refuses("acme"))
	assert.Zero(t, w.guard.CountKeys()["daily"][budget.Spent])
	assert.Empty(t, w.observe(app.Trace(billed("late", 30))...), "a call of a period that is over is only counted")
	w.wait(35 * 24 * time.Hour)
	assert.Equal(t, map[string]float64{"03-01 acme": 24, "03-01 late": 30}, w.balances())
	w.wait(2 * 24 * time.Hour)
	assert.Zero(t, w.guard.tables.BudgetKeys.Len())
}

func TestARaisedLimitHoldsForOnePeriodAndIsReportedAgain(t *testing.T) {
	w, app := worldWithBudget(t, nil)
	w.observe(app.Trace(billed("acme", 21))...)
	_, err := w.guard.Raise("daily", "acme", 10)
	require.ErrorContains(t, err, "at least the configured $20.00")
	_, err = w.guard.Raise("daily", "acme", 30)
	require.NoError(t, err)
	assert.False(t, w.refuses("acme"))
	assert.Equal(t, blocks("period"), tripKinds(w.observe(app.Trace(billed("acme", 9))...)))

	w.wait(24 * time.Hour)
	app.Now = w.now
	w.observe(app.Trace(billed("acme", 21))...)
	assert.True(t, w.refuses("acme"))
}

func TestSomeSpendIsOnlyReported(t *testing.T) {
	for name, c := range map[string]struct {
		customer string
		change   func(*Config, *budget.Config)
		trips    []string
	}{
		"unattributed": {"", nil, nil},
		"no limit":     {"acme", func(_ *Config, b *budget.Config) { b.LimitUSD = nil }, nil},
		"ignore":       {"acme", func(_ *Config, b *budget.Config) { b.Action = detect.Ignore }, nil},
		"alert":        {"acme", func(_ *Config, b *budget.Config) { b.Action = detect.Alert }, alerts("period")},
		"observe":      {"acme", func(c *Config, _ *budget.Config) { c.Mode = policy.Observe }, blocks("period")},
	} {
		w, app := worldWithBudget(t, c.change)
		assert.Equal(t, c.trips, tripKinds(w.observe(app.Trace(billed(c.customer, 50))...)), name)
		assert.False(t, w.refuses(c.customer), name)
		assert.Equal(t, map[string]float64{"03-01 " + c.customer: 50}, w.balances(), name)
	}
}

func TestAnHourlyServiceBudgetStopsATaskGivenToSixHundredSessions(t *testing.T) {
	w, app := worldWithBudget(t, func(_ *Config, b *budget.Config) {
		*b = budget.Config{Name: "hourly", Period: budget.Hour, Services: []string{"shop"}, LimitUSD: new(5.0)}
	})
	ran := 0
	for i := range 600 {
		if decision, _ := w.guard.Decide(query.Query{Service: "shop", SessionIDs: []string{fmt.Sprint(i)}}); decision != query.Refuse {
			w.observe(app.Trace(billed("", 0.08).Session(fmt.Sprint(i)))...)
			ran++
		}
	}
	assert.Equal(t, 63, ran)
	decision, _ := w.guard.Decide(query.Query{Service: "coder"})
	assert.Equal(t, query.UnknownSession, decision)
}

func TestMadeUpKeysDoNotPushOutOneThatMatters(t *testing.T) {
	w, app := worldWithBudget(t, func(c *Config, _ *budget.Config) { c.Limits.MaxMemoryMiB = 1 })
	w.observe(app.Trace(billed("near", 19), billed("halfway", 10))...)
	for first := 0; first < 5000; first += 100 {
		w.observe(app.Traces(100, func(i int) st.Node { return billed(fmt.Sprint(first+i), 0.5) }).Batch())
	}
	w.observe(app.Trace(billed("near", 1), billed("halfway", 10))...)
	assert.True(t, w.refuses("near") && w.refuses("halfway"))
	assert.Less(t, len(w.balances()), 1000)
}

func TestTheHistoryKeepsTheLatestTripsForAWeek(t *testing.T) {
	w := newWorld(t, nil)
	for i := range 2 * records.MaxTrips {
		w.guard.Remember([]Trip{{Finding: detect.Finding{Detector: detect.Budget, Time: int64(i)}}})
	}
	latest, all := 0, 0
	for _, trip := range w.guard.History() {
		all++
		if trip.Time >= records.MaxTrips {
			latest++
		}
	}
	assert.Equal(t, records.MaxTrips, latest)
	assert.LessOrEqual(t, all, records.MaxTrips*11/10)
	w.wait(records.TripLifetime)
	assert.Zero(t, w.guard.tables.Trips.Len())
}

func TestMadeUpKeysThatSpendTheirLimitLeaveRoomForOthers(t *testing.T) {
	w, app := worldWithBudget(t, func(c *Config, _ *budget.Config) {
		c.Limits.MaxMemoryMiB = 1
		c.Budgets = append(c.Budgets, budget.Config{Name: "teams", By: []string{"team"}, Period: budget.Month, LimitUSD: new(500.0)})
	})
	made := 0
	flood := func(keys int) {
		w.observe(app.Traces(keys, func(int) st.Node { made++; return billed(fmt.Sprint(made), 20) }).Batch())
	}
	w.observe(app.Trace(billed("near", 19), billed("halfway", 10), billed("raised", 25), billed("", 1).With("team", "red"))...)
	_, err := w.guard.Raise("daily", "raised", 30)
	require.NoError(t, err)
	flood(2000)
	for range 20 {
		w.observe(app.Trace(billed("new", 1))...)
		flood(10)
	}
	balances := w.balances()
	for key, usd := range map[string]float64{"near": 19, "halfway": 10, "raised": 25, "red": 1, "new": 20} {
		assert.InDelta(t, usd, balances["03-01 "+key], 0, key)
	}
	assert.Less(t, len(balances), 1000)
	assert.EqualValues(t, 2, w.guard.CountKeys()["daily"][budget.Near])
}

func TestACallWithoutTheKeyDoesNotFreeItsSession(t *testing.T) {
	aside := st.Chat(1, 1).Costing(0.01)
	for name, turns := range map[string][]st.Node{
		"in a trace of its own": {billed("acme", 21).Session("s"), aside.Session("s")},
		"in the same run":       {st.Agent("a", st.Chat(1, 1).Costing(21).With("customer", "acme"), aside).Session("s")},
	} {
		w, app := worldWithBudget(t, nil)
		w.observe(app.Trace(turns...)...)
		decision, _ := w.guard.Decide(query.Query{SessionIDs: []string{"s"}})
		assert.Equal(t, query.Refuse, decision, name)
		w.observe(app.Trace(billed("other", 1).Session("s"))...)
		decision, _ = w.guard.Decide(query.Query{SessionIDs: []string{"s"}})
		assert.Equal(t, query.Allow, decision, name)
	}
}

func TestTheCallsOfOneRunCountInThePeriodsInWhichTheyEnded(t *testing.T) {
	w, app := worldWithBudget(t, nil)
	w.wait(12 * time.Hour)
	app.Now = w.now.Add(-time.Minute)
	run := st.Agent("a", st.Chat(1, 1).Costing(1), st.Pause(2*time.Minute), st.Chat(1, 1).Costing(2))
	w.observe(app.Trace(run.With("customer", "acme")).Batch())
	assert.Equal(t, map[string]float64{"03-01 acme": 1, "03-02 acme": 2}, w.balances())
}

func TestABudgetTripsAtTheCallThatSpentItWhicheverTraceComesFirst(t *testing.T) {
	w, app := worldWithBudget(t, func(_ *Config, b *budget.Config) { b.WarnAt = 1 })
	earlier := app.Trace(billed("acme", 15))
	later := app.Trace(billed("acme", 15))
	trips := w.observe(slices.Concat(later, earlier).Batch())
	require.Len(t, trips, 1)
	assert.Equal(t, detect.TraceID(later.At(0).TraceID()), trips[0].Span.Trace)
}
