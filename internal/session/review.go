package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
)

// Review judges again what this collector has added from span time since on,
// now that other collectors' parts are in view. Theirs never counts as fresh:
// they review it themselves.
func (s *Session) Review(since int64, l Ledger) {
	own := &s.Own
	// What came before a reset must not undo it.
	if record := s.Breaker(); record == nil || uint64(record.ResetAt) < own.Version.Seq {
		s.reviewCalls(since, l)
		for i := range own.Endings {
			if e := &own.Endings[i]; e.End >= since && len(e.Failures) > 0 && s.afterTrip(detect.ValidationCascade, e.Failures[len(e.Failures)-1].Time) {
				s.judgeEnding(e, l)
			}
		}
		for i := range own.Turns {
			own.Turns[i].Fresh = own.Turns[i].End >= since
		}
	}
	judge(l, s, detect.Evidence{
		News: detect.NewSpend | detect.NewTurns, Span: own.Last, Time: own.LastEnd, Agent: own.agentOf(own.Last), Turns: s.driftSeries(),
	})
	own.markTurnsStale()
}

// afterTrip reports whether evidence that ended at end is later than any that the detector has tripped on.
func (s *Session) afterTrip(detector detect.Detector, end int64) bool {
	trip := s.Breaker().Latest(detector)
	return trip == nil || end > trip.Finding.Time
}

// reviewCalls judges the calls one at a time, as they came.
func (s *Session) reviewCalls(since int64, l Ledger) {
	var all []detect.Call
	for i, call := range s.Own.Calls {
		if call.End < since || !s.afterTrip(detect.ToolStorm, call.End) {
			continue
		}
		if all == nil {
			all = slices.Clone(s.Calls())
		}
		run := slices.DeleteFunc(slices.Clone(s.Own.Calls[:i+1]), func(c detect.Call) bool {
			return c.Span.Trace != call.Span.Trace || c.Run != call.Run
		})
		slices.SortStableFunc(run, func(a, b detect.Call) int { return cmp.Compare(a.Start, b.Start) })
		for _, calls := range [...][]detect.Call{run, all} {
			for j := range calls {
				calls[j].Fresh = calls[j].Span == call.Span && calls[j].Quote == call.Quote
			}
		}
		agent := s.Own.agentOf(detect.SpanRef{Trace: call.Span.Trace, Span: call.Run})
		judge(l, s, detect.Evidence{News: detect.NewCalls, Agent: agent, RunCalls: run, SessionCalls: all})
	}
}

// agentOf returns the name of a run that has ended, if that is still known.
func (p *Part) agentOf(run detect.SpanRef) string {
	if i := slices.IndexFunc(p.Endings, func(e ending) bool { return e.Span == run }); i >= 0 {
		return p.Endings[i].Agent
	}
	return ""
}
