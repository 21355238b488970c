package guard

import (
	"math"
	"slices"
)

// sweptTogether bounds the traces that a sweep holds at once.
const sweptTogether = 256

// Sweep does what the passing of time calls for: it judges the turns of traces
// that have gone quiet and the services that have spent, and forgets what has expired. Call it about once a
// second, or in a replay after each batch.
func (g *Guard) Sweep() []Trip {
	b := g.begin()
	idleTimeout := int64(g.config.Session.IdleTimeout)
	b.sweepTraces(tierActive, b.now-quietAfter, func(w *traceWork) {
		b.quieten(b.open(w), true)
		w.keeps, w.used = true, w.entry.Used()
	})
	b.sweepTraces(tierEnded, b.now-b.lifetime(tierEnded), forget)
	b.sweepTraces(tierStillOpen, b.now-b.lifetime(tierStillOpen), forget)
	for _, id := range g.closed.UsedBy(tierEnded, b.now-idleTimeout) {
		if e := g.closed.Hold(id); e != nil {
			g.closed.Drop(e)
		}
	}
	g.tables.Sweep(b)
	b.Survives(func() { b.trips = append(b.trips, g.surges.Judge(b)...) })
	g.holds.Sweep(b.now)
	return b.end()
}

// Finish ends a replay: every trace goes quiet and is forgotten.
func (g *Guard) Finish() []Trip {
	b := g.begin()
	for _, tier := range [...]int{tierEnded, tierStillOpen, tierActive} {
		b.sweepTraces(tier, math.MaxInt64, forget)
	}
	return b.end()
}

func forget(w *traceWork) { w.gone = true }

// sweepTraces does something to a tier's traces that were last used by the given time, oldest first.
func (b *batch) sweepTraces(tier int, usedBy int64, do func(*traceWork)) {
	for ids := range slices.Chunk(b.g.traces.UsedBy(tier, usedBy), sweptTogether) {
		traces := make([]*traceWork, len(ids))
		for i, id := range ids {
			traces[i] = &traceWork{id: id}
		}
		b.update(traces, func(w *traceWork) {
			if e := w.entry; (e.Value.Tree != nil || e.Value.isPacked()) && e.Tier() == tier && e.Used() <= usedBy {
				do(w)
			}
		})
		b.finishClosed()
	}
}
