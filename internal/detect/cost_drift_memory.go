package detect

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

const (
	// maxTurns bounds the turns that a collector keeps. Past it, old neighbours are merged.
	maxTurns = 128
	// exactTurns is how many of the newest turns are never merged.
	exactTurns = 2 * maxSustainedTurns
)

// DriftMemory is what cost_drift remembers of a session.
type DriftMemory struct {
	// Turns is the finished ones, in order of end.
	Turns []Turn
}

// Turns returns the finished turns, oldest first, for reading only.
func (m *Memories) Turns() []Turn {
	return gather(m, func(m *Memory) []Turn { return m.Drift.Turns }, func(a, b Turn) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Span.Span, b.Span.Span))
	})
}

func (m *DriftMemory) take(event any, v *View) {
	switch event := event.(type) {
	case *TurnChanged:
		m.change(event)
		if !event.Corrects {
			e := m.offer(v.turnsSinceTrip(), v)
			e.Span, e.Time, e.Agent = event.Last, event.End, event.Agent
		}
	case *TurnsCorrected:
		m.offerCorrected(v)
	}
}

func (m *DriftMemory) offer(turns []Turn, v *View) *Evidence {
	e := v.offerFrom(m, CostDrift)
	e.Turns = turns
	return e
}

// change drops a turn that has no calls left.
func (m *DriftMemory) change(c *TurnChanged) {
	turn := Turn{Span: c.Turn, Count: 1}
	if i := slices.IndexFunc(m.Turns, func(t Turn) bool { return t.Span == turn.Span }); i >= 0 {
		turn = m.Turns[i]
		m.Turns = slices.Delete(m.Turns, i, i+1)
	}
	turn.Calls += c.Calls
	if turn.Calls <= 0 {
		return
	}
	turn.Cost = max(0, turn.Cost.Plus(c.Cost))
	turn.CallCost = turn.Cost / pricing.Nanos(turn.Calls)
	turn.End = max(turn.End, c.End)
	turn.Fresh = c.Calls >= 0
	if len(m.Turns) >= maxTurns {
		m.mergeOldTurns()
	}
	at := recent.Place(m.Turns, turn.End, func(t *Turn) int64 { return t.End })
	m.Turns = recent.Insert(m.Turns, at, &turn, maxTurns)
}

// mergeOldTurns merges the two old neighbours that hold the fewest turns, which
// keeps the merged ones about equal and the series' mean and slope nearly exact.
func (m *DriftMemory) mergeOldTurns() {
	old, at := m.Turns[:len(m.Turns)-exactTurns], 0
	for i := 1; i+1 < len(old); i++ {
		if old[i].Count+old[i+1].Count < old[at].Count+old[at+1].Count {
			at = i
		}
	}
	a, b := old[at], old[at+1]
	m.Turns[at] = Turn{
		End: b.End, Cost: a.Cost.Plus(b.Cost), CallCost: a.CallCost.Plus(b.CallCost),
		Calls: a.Calls + b.Calls, Count: a.Count + b.Count,
	}
	m.Turns = slices.Delete(m.Turns, at+1, at+2)
}

// turnsSinceTrip returns the series that is judged, which starts afresh after a trip.
func (v *View) turnsSinceTrip() []Turn {
	switch trip := v.Session.LastTrip(CostDrift); {
	case trip.Finding == nil:
		return v.paidTurnsFrom(0)
	case trip.Lifted || trip.Action == Warn:
		return v.paidTurnsFrom(trip.Since)
	default:
		return v.paidTurnsFrom(trip.Time + 1)
	}
}

func (m *Memories) paidTurnsFrom(since int64) []Turn {
	turns := m.Turns()
	turns = turns[recent.Place(turns, since-1, func(t *Turn) int64 { return t.End }):]
	isFree := func(t Turn) bool { return t.Cost == 0 }
	if slices.ContainsFunc(turns, isFree) {
		turns = slices.DeleteFunc(slices.Clone(turns), isFree)
	}
	return turns
}

// offerCorrected has the last trip, and the turns that have changed, judged as they now stand.
func (m *DriftMemory) offerCorrected(v *View) {
	if trip := v.Session.LastTrip(CostDrift); trip.stands() {
		turns := slices.Clone(v.paidTurnsFrom(trip.Since))
		for i := range turns {
			turns[i].Fresh = turns[i].End >= trip.Time
		}
		m.offer(turns, v).Corrects = true
	}
	if slices.ContainsFunc(m.Turns, func(t Turn) bool { return t.Fresh }) {
		e := m.offer(v.turnsSinceTrip(), v)
		e.Span, e.Time = v.Session.LastSpan()
		e.Agent = v.LastAgent()
	}
}

func (m *DriftMemory) review(since int64, v *View, judge func()) {
	for i := range m.Turns {
		m.Turns[i].Fresh = m.Turns[i].End >= since
	}
	m.offerCorrected(v)
	judge()
}

func (m *DriftMemory) judged(*Evidence, *Config, bool) {
	for i := range m.Turns {
		m.Turns[i].Fresh = false
	}
}

var turnBytes = compact.SizeOf[Turn]()

func (m *DriftMemory) bytes() int { return cap(m.Turns) * turnBytes }
