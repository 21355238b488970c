package blindspot

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

// session is the spans that share a trace or a session id. They are judged together, since one may have what
// another lacks, and apart from the rest of their service, which must not hide what they lack.
type session struct {
	tally
	cost pricing.Nanos
	// models made its model calls, and tools its runs and tool calls. Of several, each is the last whose span lacked content.
	models, tools *source
	// settlesAt is when its newest spans go into the books, or zero if they have. Until then the rest may still come.
	settlesAt int64
	// booked is what has gone in. It is nil for a session that has lacked nothing.
	booked *booked
	// openedAt is when its breaker last opened, and afterOpening counts the calls since.
	openedAt, afterOpening int64
}

type booked struct {
	lacking  [causeCount]amount
	unjudged pricing.Nanos
}

// finding is what a session has come to lack, or has shown, since it was last settled.
type finding struct {
	source *source
	cause  int
	amount
	sure, shown bool
}

// findings changes nothing, so that a reader can ask before the session is settled.
func (s *session) findings(yield func(finding) bool) {
	for i := range causes {
		c := &causes[i]
		if c.judge == nil {
			continue
		}
		f := finding{source: cmp.Or(s.models, s.tools), cause: i}
		if c.ofTools {
			f.source = cmp.Or(s.tools, s.models)
		}
		lacking, shown := c.judge(&s.tally)
		if lacking > 0 {
			before := s.bookedSoFar().lacking[i]
			f.amount = amount{max(0, lacking-before.spans), s.cost - before.cost}
		}
		f.sure, f.shown = lacking >= c.sureAt, shown
		if (shown || f.amount != amount{}) && !yield(f) {
			return
		}
	}
}

// unjudgedCost is the part of it that has not been settled.
func (s *session) unjudgedCost() pricing.Nanos {
	if !s.unjudged() {
		return 0
	}
	return s.cost - s.bookedSoFar().unjudged
}

var nothingBooked booked

func (s *session) bookedSoFar() *booked { return cmp.Or(s.booked, &nothingBooked) }

func (s *session) book() *booked {
	if s.booked == nil {
		s.booked = new(booked)
	}
	return s.booked
}

// sessions finds a session by the hash of its id or of any of its traces. One that is crowded out is judged in parts.
type sessions struct {
	byHash recent.Map[*session]
	// last is the answer to lastAsked, as a trace's spans mostly come together.
	last      *session
	lastAsked [2]uint64
}

// find returns the session of a trace, or else of an id, or else a new one. Either may be zero.
func (all *sessions) find(trace, id uint64) *session {
	if asked := [...]uint64{trace, id}; all.last == nil || asked != all.lastAsked {
		all.last, all.lastAsked = all.lookUp(trace, id), asked
	}
	return all.last
}

func (all *sessions) lookUp(trace, id uint64) *session {
	ofTrace, _ := all.byHash.Get(trace)
	ofID, _ := all.byHash.Get(id)
	s := cmp.Or(ofTrace, ofID)
	if s == nil {
		s = new(session)
	}
	if ofTrace == nil && trace != 0 {
		all.byHash.Put(trace, s)
	}
	if ofID == nil && id != 0 {
		all.byHash.Put(id, s)
	}
	return s
}

func (all *sessions) age() {
	all.byHash.Age()
	all.last = nil
}
