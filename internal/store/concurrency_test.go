package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// Every sender has all spans in an order of its own, so they meet on the same traces, sessions and keys.
func TestSpendIsExactWhileEverythingHappensAtOnce(t *testing.T) {
	const sessions, traces = 3, 60
	f, disk := newFleet(t, 0, monthlyBudget), &memoryDisk{values: map[string][]byte{}}
	p := f.join(disk)
	spans := st.NewApp("app", epoch).Traces(traces, func(i int) st.Node {
		helper := st.Agent("helper", st.Chat(1, 1).Costing(1).In(fmt.Sprint("helper", i%2)))
		return st.Agent("a", st.Tool("ask", fmt.Sprint(i), "").Over(helper)).Session(fmt.Sprint(i%sessions)).With("team", "red")
	})
	var senders, others sync.WaitGroup
	var done atomic.Bool
	for _, task := range []func(){
		func() { assert.NoError(t, p.saver.Save(t.Context())) },
		func() { _, _ = p.Sync(t.Context()) },
		func() { p.Sweep(); p.CountKeys(); p.CountSessions(); figuresOf(p.Guard) },
		func() { p.Decide(query.Query{SessionIDs: []string{"0", "helper1"}}); p.Reset("", "1") },
	} {
		others.Go(func() {
			for !done.Load() {
				task()
			}
		})
	}
	for seed := range uint64(4) {
		order := slices.Clone(spans)
		rand.New(rand.NewPCG(seed, 5)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		senders.Go(func() {
			for batch := range slices.Chunk(order, 1+3*int(seed)) {
				p.Observe(batch.Batch(), guard.Source{})
			}
		})
	}
	senders.Wait()
	done.Store(true)
	others.Wait()
	require.NoError(t, p.saver.Save(t.Context()))
	f.syncAll()

	f.peers = nil
	for _, p := range []*peer{p, f.join(disk)} {
		require.Len(t, figuresOf(p.Guard), sessions)
		for id, got := range figuresOf(p.Guard) {
			assert.Equal(t, pricing.FromUSD(traces/sessions), got.Totals.Cost, id)
		}
		assert.Equal(t, []pricing.Nanos{pricing.FromUSD(traces), 0}, []pricing.Nanos{spentBy(p.Guard, "red"), spentBy(p.Guard, "")})
	}
}

// Each sender's spans push out the traces that the others are sending again.
func TestATraceKeepsItsRowsWhileItIsEvicted(t *testing.T) {
	const traces = 8
	c := newCollector(t, func(c *guard.Config) { c.Limits.MaxTraces = 2 })
	spans := st.NewApp("app", epoch).Traces(traces, func(int) st.Node { return paid(0.5).Session("s") })
	var senders sync.WaitGroup
	for seed := range uint64(4) {
		senders.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 6))
			for range 5000 {
				c.Observe(spans[rng.IntN(traces)], guard.Source{})
			}
		})
	}
	senders.Wait()
	assert.InDelta(t, 0.5*traces, c.cost(), 1e-9)
}
