package traces

import (
	"math"
	"slices"
)

// sweptTogether bounds the traces that a sweep holds at once.
const sweptTogether = 256

// Sweep ends the turns of traces that have gone quiet, closes those that are due, and forgets the rows that have expired.
func (b *Batch) Sweep() {
	b.sweepTraces(tierActive, b.now-quietAfter, func(w *traceWork) {
		b.quieten(b.open(w), true)
		w.keeps, w.used = true, w.entry.Used()
	})
	b.sweepTraces(tierEnded, b.now-b.lifetime(tierEnded), markGone)
	b.sweepTraces(tierStillOpen, b.now-b.lifetime(tierStillOpen), markGone)
	for _, id := range b.table.closed.UsedBy(tierEnded, b.now-b.table.IdleTimeout) {
		if e := b.table.closed.Hold(id); e != nil {
			b.table.closed.Drop(e)
		}
	}
}

// CloseAll closes every trace.
func (b *Batch) CloseAll() {
	for _, tier := range [...]int{tierEnded, tierStillOpen, tierActive} {
		b.sweepTraces(tier, math.MaxInt64, markGone)
	}
}

func markGone(w *traceWork) { w.gone = true }

// sweepTraces does something to a tier's traces that were last used by the given time, oldest first.
func (b *Batch) sweepTraces(tier int, usedBy int64, do func(*traceWork)) {
	for ids := range slices.Chunk(b.table.live.UsedBy(tier, usedBy), sweptTogether) {
		traces := make([]*traceWork, len(ids))
		for i, id := range ids {
			traces[i] = &traceWork{id: id}
		}
		b.update(traces, func(w *traceWork) {
			if e := w.entry; (e.Value.Tree != nil || e.Value.isPacked()) && e.Tier() == tier && e.Used() <= usedBy {
				do(w)
			}
		})
		b.Finish()
	}
}
