package guard

import (
	"time"

	"github.com/otel-runguard/runguard/internal/replica"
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
