package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
)

func blocksSurges(c *guard.Config) { c.Detectors.SpendSurge.Action = detect.Block }

// dollarSessions is so many of a dollar each.
func dollarSessions(at time.Time, count int) ptrace.Traces {
	return st.NewApp("shop", at).Traces(count, func(i int) st.Node { return paid(1).Session(fmt.Sprint(at.UnixNano(), "/", i)) }).Batch()
}

func newcomer(engine *guard.Guard) query.Decision {
	decision, _ := engine.Decide(query.Query{Service: "shop", SessionIDs: []string{"new"}})
	return decision
}

func TestASurgeOutlastsARestartAndTripsOnce(t *testing.T) {
	c := newCollector(t, blocksSurges)
	c.observe(dollarSessions(c.now.AddDate(0, 0, -5), 1))
	c.restart()
	c.observe(dollarSessions(c.now, 6))
	require.Len(t, c.Sweep(), 1)
	c.restart()
	assert.Equal(t, query.Refuse, newcomer(c.Guard))
	c.observe(dollarSessions(c.now.Add(time.Minute), 6))
	assert.Empty(t, c.Sweep())
}

func TestCollectorsSeeASurgeTogether(t *testing.T) {
	f := newFleet(t, 3, blocksSurges)
	f.peers[0].observe(dollarSessions(f.now.AddDate(0, 0, -5), 1))
	for i, p := range f.peers {
		p.observe(dollarSessions(f.now.Add(time.Duration(i)*time.Second), 2))
	}
	f.wait(time.Second)
	f.wait(time.Second)
	require.Len(t, f.trips, 1)

	f.peers[0].observe(st.NewApp("shop", f.now).Trace(paid(0.1).Session("under-way"))...)
	late := f.join(nil)
	f.syncAll()
	f.wait(time.Second)
	for _, p := range f.peers {
		assert.Equal(t, query.Refuse, newcomer(p.Guard))
		decision, _ := p.Decide(query.Query{Service: "shop", SessionIDs: []string{"under-way"}})
		assert.Equal(t, query.Allow, decision)
	}
	_, err := late.AcceptSurge("shop")
	require.NoError(t, err)
	f.syncAll()
	f.wait(time.Second)
	assert.Equal(t, query.UnknownSession, newcomer(f.peers[1].Guard))
	assert.Len(t, f.trips, 1)
}

func TestADayStaysExactThroughManyRestarts(t *testing.T) {
	const restarts = 2 * state.MaxParts
	f := newFleet(t, 1, nil)
	f.peers[0].observe(dollarSessions(f.now, 1))
	for range restarts {
		f.peers = f.peers[:1]
		f.join(nil).observe(dollarSessions(f.now.Add(time.Microsecond), 1))
		f.syncAll()
	}
	f.peers[0].observe(dollarSessions(f.now, 1))
	f.syncAll()
	for _, p := range f.peers {
		summary := spend.Summarise(p.SpendHistory(), spend.Range{To: spend.DayOf(f.now.UnixNano())}, f.now.UnixNano())
		assert.InDelta(t, restarts+2, summary.Totals.Cost.USD(), 1e-9)
		assert.InDelta(t, restarts+2, spend.ReadTimeline(p.SpendHistory(), "shop", f.now.UnixNano()).Suggest().HighestDay.USD(), 1e-9)
	}
}
