package intake

import (
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/tracetree"
)

// maxAhead is how far in the future a span may end and still be believed.
const maxAhead = int64(5 * time.Minute)

// clockSkews remembers how far ahead some resources' clocks are, so that their spans keep their order from batch to batch.
type clockSkews [256]atomic.Int64

// DateByArrival moves the spans of a clock that is ahead back to now. They would
// otherwise be free of today's budgets, and seem newer than all that follow them.
func (b *Batch) DateByArrival() {
	var skews map[*tracetree.Origin]int64
	for i := range b.Spans {
		if span := &b.Spans[i]; span.End > b.now+maxAhead {
			if skews == nil {
				skews = map[*tracetree.Origin]int64{}
			}
			span.Ahead = true
			skews[span.Origin] = max(skews[span.Origin], span.End-b.now)
		}
	}
	for origin, seen := range skews {
		skews[origin] = b.skews.settle(origin, seen)
	}
	for i := 0; skews != nil && i < len(b.Spans); i++ {
		if span := &b.Spans[i]; span.Ahead {
			end := max(span.End-skews[span.Origin], b.now-maxAhead)
			span.Start, span.End = max(1, end-(span.End-span.Start)), end
		}
	}
}

// settle keeps the skew that it knows while that is near enough, since an exporter's delay makes each batch's differ.
func (s *clockSkews) settle(origin *tracetree.Origin, seen int64) int64 {
	slot := &s[xxh3.Hash(origin.Resource)%uint64(len(s))]
	if known := slot.Load(); max(known-seen, seen-known) < maxAhead {
		return known
	}
	slot.Store(seen)
	return seen
}
