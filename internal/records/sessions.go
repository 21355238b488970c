package records

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// A session's tier, in the order of eviction.
const (
	TierHealthy = iota
	TierSpender
	TierTripped
	TierOrdered = state.LastTier
)

func (t *Tables) sessionKind() replica.Kind[*tracetree.Key, session.Data] {
	return replica.Kind[*tracetree.Key, session.Data]{
		Name: replica.SessionKind, Keep: session.Keep, Rebased: session.Rebased, ShortestLife: t.IdleTimeout, Spreads: true,
		Hash: func(key *tracetree.Key) uint64 { return key.Hash }, Appraise: t.appraiseSession,
	}
}

func (t *Tables) appraiseSession(times replica.Times, r *session.Record, used int64) replica.Appraisal {
	s := session.Session{Record: r}
	// The reset may be another collector's, or from before a restart.
	t.Stamps.Pass(s.ResetAt(), times.Now)
	terms := t.Terms(s, times.At)
	status := s.Status(terms)
	a := replica.Appraisal{Until: used + t.IdleTimeout, Empty: s.Empty()}
	a.Owner, a.Bytes = state.Owner{Service: s.Service(), Scope: s.ID.Scope}, s.Bytes()
	switch {
	case status.Blocked || status.Exempt:
		a.Tier, a.Until = TierOrdered, max(a.Until, status.Until)
	case status.State != breaker.Closed || status.Warning != nil:
		a.Tier = TierTripped
	case s.Spend().USD() >= spenderFraction*terms.Settings.Budget.SessionUSD:
		a.Tier = TierSpender
	}
	if t.Readers&state.Peers != 0 {
		// A collector that is down may have saved an order, and must find what ended it.
		a.Until = max(a.Until, s.Breaker().LastOrderEnd())
	}
	// Any gate must be able to refuse a request that names only the session.
	// While a surge blocks, it must also be able to tell that this one is under way.
	a.Everywhere = a.Tier >= TierTripped ||
		t.Readers&state.Peers != 0 && (t.Refusing(times, s.Accounts()) != nil || t.Blocking(times, a.Owner.Service) != nil)
	return a
}

// Terms returns what a session is judged by at a time: its service's settings, and its app's own limits.
func (t *Tables) Terms(s session.Session, at int64) breaker.Terms {
	return breaker.Terms{Now: at, Cooldown: t.Cooldown, Grace: t.Grace, Settings: t.Policies.Within(s.Service(), s.Limits())}
}
