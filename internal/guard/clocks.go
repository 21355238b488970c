package guard

import (
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Now is the time on the clock by which cooldowns and orders end.
func (g *Guard) Now() time.Time { return g.options.Now() }

func (g *Guard) times() replica.Times {
	if g.options.SpanTime {
		return replica.Times{Now: g.clock.now, At: g.clock.mark}
	}
	now := g.options.Now().UnixNano()
	return replica.Times{Now: now, At: now}
}

// maxAhead is how far in the future a span may end and still be believed.
const maxAhead = int64(5 * time.Minute)

// clockSkews remembers how far ahead some resources' clocks are, so that their spans keep their order from batch to batch.
type clockSkews [256]atomic.Int64

// dateByArrival moves the spans of a clock that is ahead back to now. They would
// otherwise be free of today's budgets, and seem newer than all that follow them.
func (b *batch) dateByArrival() {
	var skews map[*tracetree.Origin]int64
	for i := range b.spans {
		if span := &b.spans[i]; span.End > b.now+maxAhead {
			if skews == nil {
				skews = map[*tracetree.Origin]int64{}
			}
			span.Ahead = true
			skews[span.Origin] = max(skews[span.Origin], span.End-b.now)
		}
	}
	for origin, seen := range skews {
		skews[origin] = b.g.skews.settle(origin, seen)
	}
	for i := 0; skews != nil && i < len(b.spans); i++ {
		if span := &b.spans[i]; span.Ahead {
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

// spanClock ages state during a replay. It follows the spans forward, by at
// most maxStep a batch, so that files out of order and wrong clocks expire nothing early.
type spanClock struct {
	now int64
	// mark is the span time that now stands for.
	mark int64
}

const (
	maxStep  = int64(time.Minute)
	jumpBack = int64(time.Hour)
)

func (c *spanClock) advance(end int64) {
	switch {
	case end > c.mark:
		c.now += min(end-c.mark, maxStep)
		c.mark = end
	case end != 0 && c.mark-end > jumpBack:
		c.mark = end
	}
}
