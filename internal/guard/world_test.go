package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/pricing"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// world is an engine with a clock that the test moves and a meter that it can read.
type world struct {
	guard  *Guard
	now    time.Time
	counts map[string]int64
	used   pricing.Totals
	spent  map[pricing.Source]pricing.Nanos
}

func newWorld(t testing.TB, configure func(*Config, *Options)) *world {
	w := &world{now: epoch, counts: map[string]int64{}, spent: map[pricing.Source]pricing.Nanos{}}
	config, options := DefaultConfig(), Options{Now: func() time.Time { return w.now }, Meter: w}
	if configure != nil {
		configure(&config, &options)
	}
	var err error
	w.guard, err = New(&config, options)
	require.NoError(t, err)
	return w
}

func (w *world) Spans(kind string, n int64)               { w.counts["spans/"+kind] += n }
func (w *world) Blind(_, missing string, _ bool, n int64) { w.counts["blind/"+missing] += n }
func (w *world) LimitHit(limit string, n int64)           { w.counts["limit/"+limit] += n }

func (w *world) Unjudged(_ string, cost pricing.Nanos) { w.counts["unjudged"] += int64(cost) }

func (w *world) SpentAfterOpening(_ string, cost pricing.Nanos) {
	w.counts["after opening"] += int64(cost)
}

func (w *world) Usage(key UsageKey, used pricing.Totals) {
	w.used.Add(used)
	w.spent[key.Source] += used.Cost
}

func (w *world) observe(batches ...ptrace.Traces) (trips []Trip) {
	for _, batch := range batches {
		st.CatchUp(&w.now, batch)
		trips = append(trips, w.guard.Observe(batch, Source{})...)
	}
	return trips
}

func (w *world) wait(d time.Duration) []Trip {
	w.now = w.now.Add(d)
	return w.guard.Sweep()
}

type figures struct {
	pricing.Totals
	turns int
}

// figures returns what each session that used anything has used.
func (w *world) figures() map[string]figures {
	all := map[string]figures{}
	for s := range w.guard.Sessions() {
		if s.Totals != (pricing.Totals{}) {
			all[s.ID] = figures{s.Totals, s.Turns}
		}
	}
	return all
}
