package guard

import (
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/surge"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/traces"
)

// keptSpans is the largest batch whose working memory is kept for the next.
const keptSpans = 16_384

// batch is one call's working memory.
type batch struct {
	g    *Guard
	from Source
	// now ages state and at runs breakers. They differ only in a replay, where at follows the spans.
	now, at     int64
	followSpans bool
	// stamp is set while traces are held.
	stamp int64

	in     *intake.Batch
	traces *traces.Batch
	// Each change goes to one of these three.
	steps   stepSorter
	tools   queue[toolhealth.ID, toolWork]
	charges queue[budget.ID, *ledger.Charge]
	// tally is what the sessions were given, for the spend history.
	tally  surge.Tally
	streak [detect.MaxStreak]detect.ToolFailure
	news   detect.View

	trips  []Trip
	counts counts
	// afterwards is what the engine's owner is told once nothing is held.
	afterwards []func()
}

func newBatch(g *Guard) *batch {
	b := &batch{
		g:     g,
		steps: stepSorter{byHash: map[uint64]*heldSession{}},
		news:  detect.View{CallWindow: g.sessionWindow},
	}
	b.in = g.intake.NewBatch(b.Panicked)
	b.traces = g.traces.NewBatch(b)
	return b
}

func (g *Guard) begin() *batch {
	b := g.batches.Get().(*batch)
	times := g.times()
	b.now, b.at = times.Now, times.At
	b.traces.Begin(b.now)
	return b
}

// each calls do for 0 to n-1. A bug that one item sets off costs that item, and never the collector its life.
func (b *batch) each(n int, do func(int)) {
	for i := 0; i < n; i++ {
		b.Survives(func() {
			for ; i < n; i++ {
				do(i)
			}
		})
	}
}

// Survives implements replica.Work.
func (b *batch) Survives(do func()) (ok bool) {
	defer func() {
		if !ok {
			b.Panicked(recover())
		}
	}()
	do()
	return true
}

// Panicked implements replica.Work.
func (b *batch) Panicked(cause any) {
	if b.g.options.OnPanic == nil {
		panic(cause)
	}
	b.counts.spans[kindInvalid]++
	b.g.options.OnPanic(cause)
}

// end reports the counts, gives the working memory back, and returns the trips.
func (b *batch) end() []Trip {
	b.followSpans = false
	b.traces.Finish()
	b.countTraces()
	b.reportBlindSpots()
	b.counts.report(b.g.options.Meter)
	for _, tell := range b.afterwards {
		tell()
	}
	trips := b.trips
	b.in.Clear()
	b.trips, b.afterwards, b.from = nil, nil, Source{}
	if max(cap(b.in.Spans), cap(b.in.Ordinary)/4, b.traces.Room()/4) <= keptSpans {
		b.g.batches.Put(b)
	}
	return trips
}
