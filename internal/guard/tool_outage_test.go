package guard

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

var (
	toolUp   = st.Tool("charge", "", "")
	toolDown = toolUp.Failing("connection refused")
)

// inSessions is n traces, each a session of its own.
func inSessions(n int, steps ...st.Node) []st.Node {
	return numbered(n, func(i int) st.Node { return st.Agent("worker", steps...).Session(fmt.Sprint("s", i)) })
}

func TestToolOutage(t *testing.T) {
	job := func(call st.Node) st.Node { return st.Agent("worker", asking(call)) }
	down, up := job(toolDown), job(toolUp)
	outage := alerts("across_sessions")
	checkScenarios(t, []scenario{
		{name: "three sessions", traces: inSessions(3, asking(toolDown))},
		{
			name: "four sessions", traces: inSessions(4, asking(toolDown)), want: outage,
			reason: `Tool "charge" failed in 4 different sessions with no success between; check the tool and what it depends on.`,
		},
		{name: "a queue without session ids is reported once", traces: numbered(30, func(int) st.Node { return down }), want: outage},
		{name: "calls that their callers cancelled", traces: inSessions(8, asking(toolUp.Failing("").With("error.type", "CancelledError")))},
		{name: "a success between", traces: []st.Node{down, down, down, up, down, down, down}},
		{name: "another tool's success between", traces: []st.Node{down, down, down, job(sameLookup), down}, want: outage},
		{name: "just within the window", traces: []st.Node{down, st.Pause(296 * time.Second), down, down, down}, want: outage},
		{name: "just past the window", traces: []st.Node{down, st.Pause(297 * time.Second), down, down, down}},
		{name: "two services", traces: []st.Node{down, down, down.In("other"), down.In("other")}},
		{name: "four sessions in one trace", traces: []st.Node{st.Span("job", inSessions(4, asking(toolDown))...)}},
		{
			name: "one session that only the roots name",
			traces: numbered(8, func(i int) st.Node {
				return st.Span("request", job(toolUp.Failing(fmt.Sprint("error ", i)))).Session("s")
			}),
		},
		{name: "calls made side by side", traces: inSessions(4, asking(st.Parallel(toolDown, toolDown, toolDown))), want: outage},
		{name: "calls known only from messages", traces: inSessions(4, st.Chat(10, 1).Quoting("charge", "{}", "Error: down")), want: outage},
		{name: "a lower setting", settings: func(c *detect.Config) { c.ToolOutage.Sessions = 2 }, traces: []st.Node{down, down}, want: outage},
		{name: "ignored", settings: func(c *detect.Config) { c.ToolOutage.Action = detect.Ignore }, traces: inSessions(8, asking(toolDown))},
	})
}

func TestOutageNamesNoSessionAndReportsOnceACooldown(t *testing.T) {
	w, app := newWorld(t, nil), st.NewApp("app", epoch)
	trips := w.observe(app.Trace(inSessions(6, asking(toolDown))...)...)
	require.Len(t, trips, 1)
	assert.Nil(t, trips[0].Session)
	assert.Equal(t, "charge", trips[0].Tool)
	assert.Len(t, trips[0].Evidence, 4)
	assert.Equal(t, map[breaker.State]int64{breaker.Closed: 6, breaker.Open: 0, breaker.HalfOpen: 0}, w.guard.CountSessions())

	w.wait(59 * time.Second)
	assert.Empty(t, w.observe(app.Trace(toolDown)...))
	assert.Empty(t, w.wait(time.Second))
	assert.Len(t, w.observe(app.Trace(toolDown)...), 1)
}

func TestOneOutageDoesNotHideTheNext(t *testing.T) {
	w, app := newWorld(t, nil), st.NewApp("app", epoch)
	for outage := range 3 {
		w.observe(app.Traces(500, func(int) st.Node { return toolUp }).Batch())
		down := st.Span("job", st.Parallel(toolDown, toolDown, toolDown))
		assert.Len(t, w.observe(app.Traces(5, func(int) st.Node { return down })...), 1, "outage %d", outage)
		w.observe(app.Traces(300, func(int) st.Node { return down }).Batch())
		w.wait(time.Hour)
	}
}

func TestFlakyToolIsNoOutageUntilItGoesDown(t *testing.T) {
	for _, c := range []struct {
		name         string
		jobs, atOnce int
	}{
		{"one call a job", 100_000, 1},
		{"calls that fail together", 5000, 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			const warmUp, batchSize = 200, 100
			w, app, rng := newWorld(t, nil), st.NewApp("app", epoch), rand.New(rand.NewPCG(5, 6))
			job := func(call st.Node) st.Node {
				return st.Parallel(numbered(c.atOnce, func(int) st.Node { return call })...)
			}
			flaky := func(int) st.Node {
				if rng.IntN(5) == 0 {
					return job(toolDown)
				}
				return job(toolUp)
			}
			w.observe(app.Traces(warmUp, flaky).Batch())
			w.wait(time.Minute)
			for range c.jobs / batchSize {
				require.Empty(t, w.observe(app.Traces(batchSize, flaky).Batch()))
				w.wait(30 * time.Second)
			}
			trips := w.observe(app.Traces(15, func(int) st.Node { return job(toolDown) })...)
			assert.Equal(t, alerts("across_sessions"), tripKinds(trips))
		})
	}
}
