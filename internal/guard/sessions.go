package guard

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type sessionEntry = replica.Entry[*tracetree.Key, session.Data]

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

func (b *batch) terms(s session.Session) breaker.Terms { return b.g.tables.Terms(s, b.at) }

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
	b.g.NoteMove(old.key, s.key)
	s.TakeOverOrder(old.Session, from.Trace.Began, b.at)
	// Either breaker may have changed.
	for _, changed := range [...]*heldSession{old, s} {
		changed.entry.Value.Peers.Urgent = changed.entry.Value.Peers.Urgent || changed.Own.Data.Breaker != nil
	}
}

// expireInSpanTime forgets a session that went idle between two traces of one replayed batch.
func (b *batch) expireInSpanTime(s *heldSession, from cause) {
	own := &s.Own.Data
	if b.g.options.SpanTime && own.LastEnd != 0 && own.Last.Trace != from.Tree.ID && b.at-own.LastEnd >= int64(b.g.config.Session.IdleTimeout) {
		b.g.tables.Sessions.StartAfresh(b.Times(), s.entry, s.key)
	}
}

func (b *batch) noteLifted(s *heldSession, reports []breaker.Report) {
	for i := range reports {
		s.entry.Value.Peers.Urgent = true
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
