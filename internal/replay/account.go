package replay

import (
	"slices"
	"sort"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// account adds up one session. It is given the trips, oldest first, and then the spans.
type account struct {
	hash    uint64
	session *Session
	trips   []*Reported
	// block is the first of them that blocks, or nil.
	block *Reported
	// turns has the cost of each turn, and turnAt its place there.
	turns  []turn
	turnAt map[uint64]int
	// paidHour is the latest in which the history has counted the session.
	paidHour spend.Hour
	// teller is nil unless the session tripped.
	teller *teller
}

type turn struct {
	Point
	// replied is set once a model has replied, without which a run is not a turn.
	replied bool
}

func newAccount(key *tracetree.Key) *account {
	return &account{hash: key.Hash, session: &Session{ID: key.ID, Scope: key.Scope}, turnAt: map[uint64]int{}}
}

func (a *account) addTrip(trip *Reported) {
	if a.teller == nil {
		a.teller = newTeller(a.session)
		a.session.Service, a.session.Start, a.session.End = trip.Service, trip.Time, trip.Time
	}
	trip.SessionID, trip.Scope = a.session.ID, a.session.Scope
	a.trips = append(a.trips, trip)
	if a.block == nil && trip.Action == detect.Block {
		a.block = trip
	}
	a.session.Loops = a.session.Loops || showsLoop(trip)
	a.teller.addTrip(trip)
}

func (a *account) addSpan(d *tracetree.Detail) {
	s := a.session
	if s.Start == 0 || d.Start < s.Start {
		s.Service, s.Start = d.Service, d.Start
	}
	if len(s.Traces) == 0 {
		s.First = d.Span
	}
	s.End = max(s.End, d.End)
	s.Totals.Add(d.Totals)
	s.Traces = withName(s.Traces, d.Span.Trace)
	for _, use := range d.Tools {
		s.Tools = withName(s.Tools, use.Name)
	}
	cost := spendOf(d)
	s.Spend.Add(cost)

	// The cost goes to the last trip before the call, and finish passes it on.
	if before := sort.Search(len(a.trips), func(i int) bool { return !a.trips[i].Precedes(d) }); before > 0 {
		a.trips[before-1].CostAfter += d.Totals.Cost
		s.AfterTrip.Add(cost)
	}
	if a.block != nil && a.block.Precedes(d) {
		s.AfterBlock.Add(cost)
	}
	isEvidence := a.teller != nil && a.teller.addSpan(d)
	if d.Turn == 0 {
		return
	}
	at, known := a.turnAt[d.Turn]
	if !known {
		at, a.turnAt[d.Turn] = len(a.turns), len(a.turns)
		a.turns = append(a.turns, turn{Point: Point{Count: 1}})
	}
	t := &a.turns[at]
	t.Add(cost)
	t.Highest, t.Marked, t.replied = t.Cost, t.Marked || isEvidence, t.replied || d.Reply
}

func withName[T comparable](names []T, name T) []T {
	if len(names) == MaxNames || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// finish returns the session, and its story if it tripped.
func (a *account) finish() (*Session, *Story) {
	var turns []Point
	for _, t := range a.turns {
		if t.replied {
			turns = append(turns, t.Point)
		}
	}
	a.session.Turns, a.session.Trips = int64(len(turns)), int64(len(a.trips))
	if a.teller == nil {
		return a.session, nil
	}
	for i := len(a.trips) - 1; i > 0; i-- {
		a.trips[i-1].CostAfter += a.trips[i].CostAfter
	}
	return a.session, a.teller.finish(turns)
}
