package guard

import (
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/session"
)

// Reset closes a session's breaker, ends any block or exemption, and starts its
// budget afresh. It reports false for a session that this collector does not know.
func (g *Guard) Reset(scope, id string) (Summary, bool) {
	if _, known := g.Session(scope, id); !known {
		return Summary{}, false
	}
	return g.operate(scope, id, func(s session.Session, at int64) {
		record := s.OwnBreaker()
		record.ResetAt, record.Baseline = at, s.Totals().Cost
	}), true
}

// Block opens a session's breaker for a time. The session need not have been seen.
func (g *Guard) Block(scope, id string, duration time.Duration) Summary {
	return g.order(scope, id, duration, false)
}

// Exempt holds a session's breaker closed for a time. Its trips are still reported.
func (g *Guard) Exempt(scope, id string, duration time.Duration) Summary {
	return g.order(scope, id, duration, true)
}

func (g *Guard) order(scope, id string, duration time.Duration, exempt bool) Summary {
	return g.operate(scope, id, func(s session.Session, at int64) {
		s.OwnBreaker().Order = breaker.Order{At: at, Until: g.Now().Add(duration).UnixNano(), Exempt: exempt}
	})
}

func (g *Guard) operate(scope, id string, change func(session.Session, int64)) Summary {
	// No batch is under way, so each of the ledger's rows was entered either before this or after.
	g.whole.Lock()
	defer g.whole.Unlock()
	b := g.begin()
	defer b.end()
	e := g.sessions.hold(b, g.KeyOf(scope, id))
	defer g.sessions.put(b, e)
	s := session.Session{Record: &e.Value.Record}
	change(s, s.Breaker().Next(b.newStamp()))
	e.Value.peers.urgent = true
	return b.summarise(s, b.now)
}
