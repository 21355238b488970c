package guard

import (
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/session"
)

// Reset closes a session's breaker, ends any block or exemption, and starts its
// budget afresh. It reports false for a session that this collector does not know.
func (g *Guard) Reset(scope, id string) (Summary, bool) {
	return g.operate(scope, id, false, func(s *session.Session, at int64) {
		record := s.OwnBreaker()
		record.ResetAt, record.Baseline = at, s.Totals().Cost
	})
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
	summary, _ := g.operate(scope, id, true, func(s *session.Session, at int64) {
		s.OwnBreaker().Order = breaker.Order{At: at, Until: at + int64(duration), Exempt: exempt}
	})
	return summary
}

func (g *Guard) operate(scope, id string, create bool, change func(*session.Session, int64)) (Summary, bool) {
	b := g.begin()
	defer b.end()
	key := keyFor(g.spellScope(scope), id)
	e := b.findSession(key.Hash)
	if e == nil && !create {
		return Summary{}, false
	} else if e == nil {
		e = b.addSession(key)
	}
	s := &e.Value.state
	change(&s.Session, s.Breaker().Next(b.at))
	s.urgent = true
	summary := b.summarise(e)
	b.leaveSession()
	return summary, true
}
