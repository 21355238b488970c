package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// maxTurns bounds a part's turns. Past it, old neighbours are merged.
	maxTurns = 128
	// exactTurns is how many of the newest turns are never merged.
	exactTurns = 2 * detect.MaxSustainedTurns
)

// turnShare is what one share has given to a turn.
type turnShare struct {
	Span  uint64        `cbor:"1,keyasint,omitempty"`
	Cost  pricing.Nanos `cbor:"2,keyasint,omitempty"`
	Calls int32         `cbor:"3,keyasint,omitempty"`
}

// changeTurn adds to a turn, or with negative figures takes from it. A turn with no calls left goes.
func (p *Part) changeTurn(trace detect.TraceID, change turnShare, end int64) {
	turn := detect.Turn{Span: detect.SpanRef{Trace: trace, Span: change.Span}, Count: 1}
	if i := slices.IndexFunc(p.Turns, func(t detect.Turn) bool { return t.Span == turn.Span }); i >= 0 {
		turn = p.Turns[i]
		p.Turns = slices.Delete(p.Turns, i, i+1)
	}
	turn.Cost, turn.Calls, turn.End = boundedSum(turn.Cost, change.Cost), turn.Calls+change.Calls, max(turn.End, end)
	if turn.Calls <= 0 {
		return
	}
	turn.CallCost, turn.Fresh = turn.Cost/pricing.Nanos(turn.Calls), change.Calls >= 0
	if len(p.Turns) >= maxTurns {
		p.coarsenTurns()
	}
	p.Turns = turnArrays.insertInWindow(p.Turns, placeByTime(p.Turns, turn.End, func(t *detect.Turn) int64 { return t.End }), &turn, maxTurns)
}

// coarsenTurns merges the two old neighbours that hold the fewest turns, which
// keeps the merged ones about equal and the series' mean and slope nearly exact.
func (p *Part) coarsenTurns() {
	old, at := p.Turns[:len(p.Turns)-exactTurns], 0
	for i := 1; i+1 < len(old); i++ {
		if old[i].Count+old[i+1].Count < old[at].Count+old[at+1].Count {
			at = i
		}
	}
	a, b := old[at], old[at+1]
	p.Turns[at] = detect.Turn{
		End: b.End, Cost: boundedSum(a.Cost, b.Cost), CallCost: boundedSum(a.CallCost, b.CallCost),
		Calls: a.Calls + b.Calls, Count: a.Count + b.Count,
	}
	p.Turns = slices.Delete(p.Turns, at+1, at+2)
}

// driftSeries returns the turns that cost drift is judged on: those that had a
// cost, since it last tripped.
func (s *Session) driftSeries() []detect.Turn {
	turns := s.Turns()
	if trip := s.Breaker().Latest(detect.CostDrift); trip != nil {
		turns = turns[placeByTime(turns, trip.Finding.Time, func(t *detect.Turn) int64 { return t.End }):]
	}
	if free := func(t detect.Turn) bool { return t.Cost == 0 }; slices.ContainsFunc(turns, free) {
		turns = slices.DeleteFunc(slices.Clone(turns), free)
	}
	return turns
}

func (p *Part) markTurnsStale() {
	for i := range p.Turns {
		p.Turns[i].Fresh = false
	}
}
