package guard

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// A session's tier, in the order of eviction.
const (
	tierHealthy = iota
	tierSpender
	tierTripped
	tierOrdered = state.LastTier
)

// spenderFraction is the part of its budget from which a session outlives healthy ones.
const spenderFraction = 0.1

type sessionEntry = entry[*tracetree.Key, session.Data]

var sessionKind = kind[*tracetree.Key, session.Data]{
	name: SessionKind, limit: limitSessions, keep: session.Keep, rebased: session.Rebased,
	hash: func(key *tracetree.Key) uint64 { return key.Hash },
	appraise: func(b *batch, r *session.Record, used int64) appraisal {
		s := session.Session{Record: r}
		b.passStamp(s.ResetAt())
		terms := b.terms(s)
		status := s.Status(terms)
		a := appraisal{until: used + int64(b.g.config.Session.IdleTimeout), empty: s.Empty()}
		a.Owner, a.Bytes = state.Owner{Service: s.Service(), Scope: s.ID.Scope}, s.Bytes()
		switch {
		case status.Blocked || status.Exempt:
			a.Tier, a.until = tierOrdered, max(a.until, status.Until)
		case status.State != breaker.Closed || status.Warning != nil:
			a.Tier = tierTripped
		case s.Spend().USD() >= spenderFraction*terms.Settings.Budget.SessionUSD:
			a.Tier = tierSpender
		}
		// Any gate must be able to refuse a request that names only the session.
		a.everywhere = a.Tier >= tierTripped || b.g.options.Synced && b.refusing(s.Accounts()) != nil
		return a
	},
	judgeAgain: func(b *batch, e *sessionEntry, since int64) {
		var s heldSession
		s.take(e)
		if s.Own.Data.LastEnd != 0 {
			s.Review(since, &b.news, func() { b.judge(&s, cause{}) })
		}
	},
	loss: func(b *batch, r *session.Record) Forgotten {
		s := session.Session{Record: r}
		return Forgotten{SessionKind, s.ID.ID, s.Service(), s.ID.Scope, s.Spend(), s.Breaker().Ordered(b.at).At != 0}
	},
}

// heldSession is a session while a batch holds it.
type heldSession struct {
	session.Session
	key   *tracetree.Key
	entry *sessionEntry
	// turnsChanged is the last change to the session's turns.
	turnsChanged cause
	// steps counts its changes, and next is where the next one goes as they are put in order.
	steps, next int
	coming      detect.Coming
	// moves is set if the batch moves spans to it or from it.
	moves bool
	// tookBack is set if the batch has corrected its spend downward.
	tookBack bool
}

func (s *heldSession) take(e *sessionEntry) { s.entry, s.Record = e, &e.Value.Record }

// terms returns what the session is judged by: its service's settings, and its app's own limits.
func (b *batch) terms(s session.Session) breaker.Terms {
	settings := &b.g.policies.of(s.Service()).detectors
	if limits := s.Limits(); limits != nil {
		settings = b.copies.tightened(settings, limits)
	}
	return breaker.Terms{Now: b.at, Cooldown: int64(b.g.config.Breaker.Cooldown), Grace: b.g.config.Breaker.Grace, Settings: settings}
}

func (b *batch) change(s *heldSession, from cause) {
	b.expireInSpanTime(s, from)
	s.Apply(from.Change, &b.news)
	b.judge(s, from)
	switch from.What.(type) {
	case *tracetree.TurnWithdrawn:
		s.turnsChanged = from
	case *tracetree.TurnEnded:
		s.turnsChanged = from
		terms := b.terms(s.Session)
		b.noteLifted(s, s.Recover(from.Change, terms))
		s.Tell(detect.TurnOver{Settings: terms.Settings}, &b.news)
	case *detect.RunEnded:
		b.noteLifted(s, s.Recover(from.Change, b.terms(s.Session)))
	}
}

func (b *batch) move(old, s *heldSession, moved *tracetree.Moved, from cause) {
	b.expireInSpanTime(s, from)
	s.Move(old.Session, moved, from.Tree, &b.news)
	b.handOver(old, s, from)
	b.queueMovedFailures(moved.Service, from)
	b.judge(s, from)
}

// handOver follows any move of spans or money from one session to another.
func (b *batch) handOver(old, s *heldSession, from cause) {
	s.TakeOverOrder(old.Session, from.trace.Began, b.at)
	// Either breaker may have changed.
	for _, changed := range [...]*heldSession{old, s} {
		changed.entry.Value.peers.urgent = changed.entry.Value.peers.urgent || changed.Own.Data.Breaker != nil
	}
}

// expireInSpanTime forgets a session that went idle between two traces of one replayed batch.
func (b *batch) expireInSpanTime(s *heldSession, from cause) {
	own := &s.Own.Data
	if b.g.options.SpanTime && own.LastEnd != 0 && own.Last.Trace != from.Tree.ID && b.at-own.LastEnd >= int64(b.g.config.Session.IdleTimeout) {
		s.entry.Value.start(s.key, b.stamp)
	}
}

func (b *batch) noteLifted(s *heldSession, reports []breaker.Report) {
	for i := range reports {
		s.entry.Value.peers.urgent = true
		if reports[i].Action == detect.Warn {
			b.warningEnded(s, reports[i].Finding.Detector, false)
		}
	}
}

func (b *batch) warningEnded(s *heldSession, detector detect.Detector, blocked bool) {
	if tell, service := b.g.options.OnWarningEnd, s.Service(); tell != nil {
		b.afterwards = append(b.afterwards, func() { tell(detector, service, blocked) })
	}
}
