package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

var (
	failingTurn = st.Agent("worker", asking(sameFailure))
	healthyTurn = st.Agent("worker", st.Chat(100, 10))
)

// halfOpen returns a world whose session "s" has tripped and sat out its cooldown.
func halfOpen(t *testing.T) (*world, *st.App) {
	w, app := newWorld(t, nil), appInOneSession()
	require.Len(t, w.observe(app.Trace(failingTurn, failingTurn, failingTurn, failingTurn, failingTurn)...), 1)
	w.wait(59 * time.Second)
	require.Equal(t, breaker.Open, w.breakerOf("s"))
	require.Empty(t, w.wait(time.Second))
	require.Equal(t, breaker.HalfOpen, w.breakerOf("s"))
	return w, app
}

func TestAHealthyTurnClosesAHalfOpenBreaker(t *testing.T) {
	w, app := halfOpen(t)
	assert.Empty(t, w.observe(app.Trace(healthyTurn)...), "old evidence alone must not trip")
	assert.Equal(t, breaker.Closed, w.breakerOf("s"))
}

func TestThePatternGoingOnOpensItAgain(t *testing.T) {
	w, app := halfOpen(t)
	assert.Len(t, w.observe(app.Trace(failingTurn)...), 1)
	assert.Equal(t, breaker.Open, w.breakerOf("s"))
}

func TestAnAlertOpensNothing(t *testing.T) {
	w := worldWith(t, func(c *detect.Config) { c.ToolStorm.Action = detect.Alert })
	trips := w.observe(appInOneSession().Trace(st.Times(4, failingTurn))...)
	require.Len(t, trips, 1)
	assert.Equal(t, breaker.Closed, trips[0].Breaker)
}

func TestRefusalsFeedNoDetectorAndKeepNoSessionAlive(t *testing.T) {
	w, app := newWorld(t, nil), appInOneSession()
	w.observe(app.Trace(healthyTurn)...)
	const refusal = "runguard.BreakerOpen: tool_storm"
	refused := st.Agent("worker", st.Tool("delegate", "{}", "").Failing(refusal)).Failing(refusal)
	for range 6 {
		assert.Equal(t, breaker.Closed, w.breakerOf("s"))
		assert.Empty(t, w.observe(app.Trace(refused)...))
		w.wait(10 * time.Minute)
	}
	assert.Empty(t, w.breakerOf("s"))
}

func TestBudgetReportsEachDoublingAndStaysOpenUntilReset(t *testing.T) {
	w, app := newWorld(t, nil), appInOneSession()
	spend := func(usd float64) (marks []float64) {
		for _, trip := range w.observe(app.Trace(callCosting(usd))...) {
			marks = append(marks, trip.Threshold)
		}
		return marks
	}
	assert.Empty(t, spend(4.99))
	assert.Equal(t, []float64{5}, spend(0.01))
	assert.Empty(t, spend(4.99))
	assert.Equal(t, []float64{10}, spend(0.01))
	assert.Equal(t, []float64{40}, spend(35))
	w.wait(59 * time.Minute)
	assert.Equal(t, breaker.Open, w.breakerOf("s"))

	w.guard.Reset("", "s")
	assert.Equal(t, breaker.Closed, w.breakerOf("s"))
	assert.Empty(t, spend(4))
	assert.Equal(t, []float64{5}, spend(1))
	w.wait(time.Hour)
	assert.Empty(t, w.breakerOf("s"), "an idle session expires")
}

func TestAnAppCanTightenLimitsButNotLoosenThem(t *testing.T) {
	asked := func(budget, usd float64) []st.Node {
		return oneRun(callCosting(usd).With("runguard.limit.budget_usd", budget))
	}
	checkScenarios(t, []scenario{
		{name: "tighter", traces: asked(0.5, 0.5), want: blocks("session")},
		{name: "looser", traces: asked(50, 5), want: blocks("session")},
		{name: "senseless", traces: asked(-1, 4)},
	})
}

func TestASessionTakesItsOutermostServicesSettings(t *testing.T) {
	for outermost, want := range map[string][]string{"coder": nil, "shop": blocks("session")} {
		w := newWorld(t, func(c *Config, _ *Options) {
			c.Overrides = []policy.Override{{Services: []string{"coder"}, Detectors: map[string]any{"budget": map[string]any{"session_usd": 50}}}}
		})
		inner := map[string]string{"coder": "shop", "shop": "coder"}[outermost]
		spans := appInOneSession().Trace(st.Agent("lead", st.Delegate(st.Agent("helper", callCosting(6)).In(inner))).In(outermost))
		assert.Equal(t, want, tripKinds(w.observe(spans...)), outermost)
	}
}
